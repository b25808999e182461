import { fileId } from "../../rules/catalog/paths.ts";
import { describeEditors, describeUncovered } from "../../rules/status/admission-health.ts";
import { approvalNotes, stateOf } from "../../rules/status/approvals.ts";
import { unique } from "../../rules/text/order.ts";
import { pluralize, truncateList } from "../../rules/text/printable.ts";
import type { ClusterSummary, FileSummary, FleetStatus, Installation } from "../../schemas/output/status.ts";
import type { TracingGroup } from "../../schemas/records/tracing-status.ts";
import { toTheSecond } from "../../schemas/time.ts";
import { table } from "../output/table.ts";
import { describeFindings } from "./findings-text.ts";
import { describeRevocation } from "./revocation-text.ts";
import { describeHolds, describeRollout } from "./rollout-text.ts";

export function describeFleet(status: FleetStatus): string {
  const { files, clusters, expiring, holds, revocations, deadLetters } = status;
  const sections = [
    files.length > 0 ? describeFiles(files) : ["No file has been uploaded."],
    clusters.length > 0
      ? describeClusters(clusters)
      : ["No cluster is configured. To add one: hallpass cluster add NAME"],
    expiring.length > 0 ? describeExpiring(expiring) : [],
    holds.length > 0 ? describeHolds(holds, 20) : [],
    ...revocations.map(describeRevocation),
    ...describeFindings(status),
    describeProblems(status),
    deadLetters > 0
      ? [`${pluralize(deadLetters, "message")} could not be handled. To see why: hallpass dead-letters list`]
      : [],
  ];
  return sections.flatMap((lines) => lines.join("\n") || []).join("\n\n");
}

type Problems = Pick<FleetStatus, "pipelineProblem" | "archiveProblem" | "certificates" | "clocks" | "sourceProblems">;

export function describeProblems({
  pipelineProblem,
  archiveProblem,
  sourceProblems,
  certificates,
  clocks,
}: Problems): string[] {
  const lines = (items: { message: string }[]) => items.map(({ message }) => message);
  return [
    pipelineProblem ?? archiveProblem ?? [],
    lines(sourceProblems),
    lines(certificates),
    truncateList(lines(clocks), 10),
  ].flat();
}

export function describeFiles(files: FileSummary[]): string[] {
  const hasCommits = files.some(({ commit }) => commit);
  return table(
    ["SOURCE", "FILE", "STATE", ...(hasCommits ? ["COMMIT"] : []), "GENERATION", "CLUSTERS", "IMAGES ADMITTED BY"],
    files.map((file) => {
      const installed = file.clusters.filter(({ state }) => state === "installed").length;
      const ways = file.allowlists.flatMap(({ images }) => images.map(({ admittedBy }) => admittedBy));
      const images = unique(ways).map((way) => `${way} (${ways.filter((it) => it === way).length})`);
      const state = file.state === "verified" && file.signedBy ? "verified, signed" : stateOf(file);
      return {
        cells: [
          file.source,
          file.path,
          state,
          ...(hasCommits ? [file.commit?.slice(0, 12) ?? "-"] : []),
          String(file.generation),
          `${installed}/${file.clusters.length}`,
          images.join(", ") || "-",
        ],
        notes: notesOn(file),
      };
    }),
  );
}

function notesOn(file: FileSummary): string[] {
  const { state, delay, problems, allowlists, policies, rollout, clusters, exports } = file;
  const lagging = clusters.filter((it) => it.state !== "installed" || it.silent).map(describeInstallation);
  return [
    ...(delay ? [`Delayed: ${delay}`] : []),
    ...truncateList(problems, 5),
    ...(state === "refused" && allowlists.length + policies.length > 0
      ? ["Its last good version stays in force."]
      : []),
    ...approvalNotes(file),
    ...(rollout ? describeRollout({ ...rollout, waitingFor: [] }) : []),
    ...truncateList(lagging, 10),
    ...exports.map((it) => [`export ${it.export}: ${it.state}`, ...it.notes].join(". ")),
  ];
}

function describeInstallation({ cluster, state, generation, silent, error }: Installation): string {
  const has = generation === null ? "has no version" : `has generation ${generation}`;
  return `${cluster}${silent ? " (silent)" : ""}: ${state}, ${has}${error ? `: ${error}` : ""}`;
}

function describeClusters(clusters: ClusterSummary[]): string[] {
  return table(
    ["CLUSTER", "GROUP", "STATE", "LAST HEARD", "INSTALLED", "BEHIND"],
    clusters.map(({ name, group, state, heardAt, installed, behind, admission, notObserved, tracing, problem }) => ({
      cells: [name, group ?? "-", state, heardAt ? toTheSecond(heardAt) : "-", String(installed), String(behind)],
      notes: [
        ...(problem ? [problem] : []),
        ...(admission
          ? [
              admission.unreachable ?? [],
              admission.outdated ?? [],
              describeEditors(admission) ?? [],
              describeUncovered(admission),
            ].flat()
          : []),
        ...tracing.flatMap(describeTracing),
        ...(notObserved.count > 0
          ? [
              `${pluralize(notObserved.count, "privileged pod")} not observed, by opting out: ${notObserved.pods.slice(0, 10).join(", ")}`,
            ]
          : []),
      ],
    })),
  );
}

function describeTracing({ nodeCount, nodes, mechanisms, policies, problems, enforcedUnseen }: TracingGroup): string[] {
  const who = `${pluralize(nodeCount, "node")} (${nodes.join(", ")}${nodeCount > nodes.length ? ", …" : ""})`;
  return [
    `Tracing on ${who}: ${policies} ${policies === 1 ? "policy" : "policies"}, by ${mechanisms.join(", ") || "nothing"}${enforcedUnseen > 0 ? `; ${enforcedUnseen} enforced with no event` : ""}`,
    ...truncateList(
      problems.map(({ policy, message }) => `  ${policy ? `${policy}: ` : ""}${message}`),
      10,
    ),
  ];
}

export function describeExpiring(expiring: FleetStatus["expiring"]): string[] {
  return table(
    ["ALLOWLIST", "EXPIRY", "FILE"],
    expiring.map((it) => ({
      cells: [it.allowlist, `${it.expired ? "expired" : "expires"} ${toTheSecond(it.expiresAt)}`, fileId(it)],
    })),
  );
}
