import { fileId } from "../../rules/catalog/paths.ts";
import { writeDocuments } from "../../rules/documents/write.ts";
import { unique } from "../../rules/text/order.ts";
import { pluralize, printable, truncateList } from "../../rules/text/printable.ts";
import { shellWord } from "../../rules/text/shell.ts";
import { narrowingOf } from "../../rules/use/narrow.ts";
import { unusedGrantsOf } from "../../rules/use/review.ts";
import { describeWorkload } from "../../rules/workload/workload.ts";
import { workloadKinds } from "../../schemas/kubernetes/workload.ts";
import type { FleetReview, GrantReview, Proposal, WorkloadPatch } from "../../schemas/output/review.ts";
import { formatDuration, toTheSecond } from "../../schemas/time.ts";
import { table } from "../output/table.ts";

type Reviewed = FleetReview["allowlists"][number];

const useInWords = { used: "used", read: "only read", probed: "only probed", unused: "unused", unknown: "unknown" };

/** One line for each allowlist. */
export function describeReviews({ allowlists, uncounted }: FleetReview): string[] {
  if (allowlists.length === 0) return ["No allowlist has been uploaded."];
  const [inUse, idle] = [
    allowlists.filter(({ state }) => state === "in use"),
    allowlists.filter(({ state }) => state !== "in use"),
  ];
  const rows = inUse.map((it) => {
    const grants = it.entries.flatMap((entry) => entry.grants);
    const named = (some: GrantReview[]) => truncateList(unique(some.map(({ name }) => name)), 3).join(", ") || "-";
    const pods = it.workloads.reduce((total, { pods }) => total + pods, 0);
    const watch = it.watched
      ? `${formatDuration(it.watched.longestSeconds)}, ${pluralize(it.watched.nodes, "node")}`
      : "never";
    return {
      cells: [
        it.name,
        String(pods),
        watch,
        named(grants.filter(({ use }) => use === "used")),
        named(unusedGrantsOf(it)),
        named(grants.filter(({ use }) => use === "unknown")),
      ],
    };
  });
  const idleHeading =
    uncounted.length > 0
      ? `No known user, but there is no current census of ${truncateList(uncounted, 5).join(", ")}:`
      : "No pod has had these in the last 30 days:";
  return [
    ...(rows.length > 0
      ? table(["ALLOWLIST", "PODS", "WATCHED", "USED", "MORE THAN IT NEEDS", "UNKNOWN"], rows)
      : ["No pod has an allowlist."]),
    ...(idle.length > 0 ? ["", idleHeading, ...idle.map((it) => `  ${it.name} (${printable(fileId(it), 1100)})`)] : []),
  ];
}

export function describeReview(review: Reviewed, limits: string[]): string[] {
  const { name, state, workloads, entries, unmeasured, unpinned } = review;
  const users = workloads.map(
    (it) =>
      `  ${it.cluster}: ${describeWorkload(it)}, ${it.lastRanAt ? `last ran at ${toTheSecond(it.lastRanAt)}` : pluralize(it.pods, "pod")}`,
  );
  const rows = entries.flatMap(({ container, grants, doubts }) =>
    grants.map((it, at) => ({
      cells: [container, it.name, it.granted, useInWords[it.use], it.count > 0 ? String(it.count) : "-", it.note ?? ""],
      notes: at === grants.length - 1 ? doubts.map((doubt) => `Unknown, since ${doubt}.`) : [],
    })),
  );
  return [
    `${name} (${printable(fileId(review), 1100)}): ${{ "in use": "in use", unused: "no pod has had it", unknown: "no known user" }[state]}`,
    ...truncateList(users, 10),
    describeWatch(review),
    "",
    ...(rows.length > 0
      ? table(["CONTAINER", "PRIVILEGE", "GRANTED", "USE", "COUNT", ""], rows)
      : ["It grants no capability and no host path."]),
    "",
    ...(unmeasured.length > 0 ? [`It also grants ${unmeasured.join(", ")}, whose use is not counted.`] : []),
    ...(unpinned.length > 0 ? [`It admits by name: ${printable(truncateList(unpinned, 5).join(", "), 2000)}`] : []),
    ...limits,
  ];
}

/** An allowlist that can be uploaded as it is. All else is in its comments. */
export function describeProposal(
  review: Reviewed,
  { changes, allowlist, patches }: Proposal,
  limits: string[],
): string {
  const doubts = unique(review.entries.flatMap((it) => it.doubts)).map(
    (doubt) => `Some grants stay as they are, since ${doubt}.`,
  );
  const narrowed = review.entries.filter(({ grants }) => narrowingOf(grants).only).flatMap(({ grants }) => grants);
  const probed = unique(
    narrowed.flatMap(({ name, use, granted }) => (use === "probed" && granted !== "yes" ? name : [])),
  );
  const steps = [
    "",
    `Put this in place of ${review.name} in ${fileId(review)}, and then change each workload. Until both are done, its new pods are refused.`,
    "Take out of a patch any container that a webhook injects.",
    ...(patches.length > 0
      ? patches.flatMap(describePatch)
      : ["No patch is given: its containers are injected, or their pods have gone."]),
  ];
  const comments = [
    describeWatch(review),
    ...(changes.length > 0
      ? changes.map((change) => `- ${change}`)
      : ["Nothing is known to be unused, so this is the allowlist as it is."]),
    ...(probed.length > 0
      ? [
          `Left out, since the kernel only probed for them: ${probed.join(", ")}. A few such checks matter, as for a seccomp filter.`,
        ]
      : []),
    ...doubts,
    ...limits,
    ...(changes.length > 0 ? steps : []),
  ];
  return (
    comments.map((line) => `# ${printable(line, Number.POSITIVE_INFINITY)}`.trimEnd()).join("\n") +
    `\n${writeDocuments([allowlist]).trimEnd()}`
  );
}

/** A pod cannot be changed, and another controller's template is in no known place. */
function describePatch({ clusters, patch, ...workload }: WorkloadPatch): string[] {
  const { kind, name, namespace } = workload;
  const isLive = kind !== "Pod" && kind !== "Job" && workloadKinds.some((it) => it.kind === kind);
  const target = isLive
    ? `${kind.toLowerCase()} ${shellWord(name)} -n ${shellWord(namespace)}`
    : "--local -o yaml -f MANIFEST";
  return [
    `${describeWorkload(workload)}, in ${truncateList(clusters, 10).join(", ")}:`,
    `  kubectl patch ${target} -p ${shellWord(JSON.stringify(patch))}`,
  ];
}

function describeWatch({ watched }: Reviewed): string {
  if (!watched) return "No node has watched it. That takes node agents with may.countUse.";
  const span = `from ${toTheSecond(watched.from)} to ${toTheSecond(watched.until)}`;
  return `Watched on ${pluralize(watched.nodes, "node")}, ${span}. The longest watch of one container was ${formatDuration(watched.longestSeconds)}.`;
}
