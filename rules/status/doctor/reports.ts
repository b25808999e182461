import type { FileSummary, RevocationStatus } from "../../../schemas/output/status.ts";
import { reportEveryMs } from "../../../schemas/records/reports.ts";
import { fileId } from "../../catalog/paths.ts";
import { pluralize, truncateList } from "../../text/printable.ts";
import type { ClusterView } from "../cluster-view.ts";
import { checkAgent, judgeEditors, judgeWebhook, judgeWebhookUpdates } from "./admission.ts";
import { fault, ok, skipped, someOf, span, type Verdict, warning, withRemedy } from "./verdict.ts";

type Reporting = Pick<ClusterView, "name" | "state" | "heardAt" | "problem">;

const lookInside = "Run hallpass doctor --kubeconfig FILE on it.";

type Installed = Pick<ClusterView, "files" | "follows" | "holds">;

export function judgeClusters(clusters: (Reporting & Installed & Pick<ClusterView, "admission">)[]): Verdict {
  if (clusters.length === 0) return skipped("No cluster is configured.");
  const ailing = clusters.filter(
    ({ state, problem, admission, ...installed }) =>
      state !== "reporting" ||
      problem ||
      (admission &&
        [judgeWebhook, judgeWebhookUpdates, judgeEditors].some((judge) => judge(admission).result === "fault")) ||
      failuresIn(installed).size > 0,
  );
  if (ailing.length === 0) return ok(`${clusters.length} of ${clusters.length} are reporting.`);
  const names = ailing.map(({ name, state }) => `${name} (${state === "reporting" ? "reports a problem" : state})`);
  return fault(
    `${ailing.length} of ${clusters.length} are not well: ${someOf(names)}.`,
    "Run hallpass doctor --cluster NAME for each.",
  );
}

export function judgeReports({ state, heardAt, problem, now }: Reporting & { now: number }): Verdict {
  if (state === "never reported")
    return fault(
      "It has never reported.",
      `Reload NATS twice after hallpass cluster add, or on AWS deploy the stack again. If that was done: ${lookInside}`,
    );
  if (state === "silent")
    return fault(
      `It has been silent since ${heardAt}.`,
      `Its agent is down or has lost NATS, or its clock was set back. ${lookInside}`,
    );
  if (problem) return fault(...withRemedy(`It can install nothing: ${problem}`, checkAgent));
  const ageMs = now - Date.parse(heardAt ?? "");
  const message = `It last reported ${span(ageMs)} ago, and the checks below are as of then.`;
  return ageMs > 1.5 * reportEveryMs ? warning(message, `It has missed a report. ${lookInside}`) : ok(message);
}

/** Why, by file id: what it asks for and cannot install, or has only in an older version with no hold to explain it. */
function failuresIn({ files, follows, holds }: Installed): Map<string, string> {
  const [failures, held] = [new Map<string, string>(), new Set(holds.map(fileId))];
  for (const id of follows.filter(({ below }) => !below).map(fileId))
    if (!files.has(id) && !held.has(id)) failures.set(id, "there is no such file");
  for (const [id, { phase, error, heldUntil }] of files)
    if (phase === "Failed" || (phase === "Stale" && !heldUntil))
      failures.set(id, error ?? "the pipeline refused it, and hallpass status says why");
  return failures;
}

/** `files` and `revocations` are as `status` gives them. */
export function judgeInstalled({
  view: { name, ...installed },
  files,
  revocations,
}: {
  view: Installed & Pick<ClusterView, "name">;
  files: Pick<FileSummary, "source" | "path" | "clusters">[];
  revocations: Pick<RevocationStatus, "target" | "unconfirmed">[];
}): Verdict {
  const own = files.flatMap((file) =>
    file.clusters.filter(({ cluster }) => cluster === name).map((it) => ({ ...it, id: fileId(file) })),
  );
  const failures = failuresIn(installed);
  const onTheWay = own.filter(({ id, state, heldUntil }) => state !== "installed" && !heldUntil && !failures.has(id));
  const behind = [...failures, ...onTheWay.map(({ id, state }) => [id, state])];
  const unconfirmed = revocations.filter((it) => it.unconfirmed.some(({ cluster }) => cluster === name));
  const details = truncateList(
    [
      ...unconfirmed.map(({ target }) => `the revocation of ${target}: unconfirmed`),
      ...behind.map(([id, why]) => `${id}: ${why}`),
    ],
    10,
  );
  if (details.length === 0) return ok(`It has ${pluralize(own.length, "file")}, and lacks none.`);
  const message = `It is behind with ${pluralize(behind.length, "file")} and ${pluralize(unconfirmed.length, "revocation")}.`;
  return failures.size > 0
    ? fault(message, "Remove the reason that each line gives.", details)
    : warning(message, "A change takes a few seconds. If this lasts, check the cluster agent's log.", details);
}
