import type { HoldStatus, RolloutStatus } from "../../schemas/output/rollout.ts";
import type { FileSummary } from "../../schemas/output/status.ts";
import { fileId } from "../catalog/paths.ts";
import type { FleetView } from "./fleet.ts";
import { holdStatuses } from "./holds.ts";

export interface Arrival {
  outcome: "done" | "held" | "unwanted" | "undone" | "halted" | "refused" | "failed" | "waiting";
  /** Why it is not done. */
  reasons: string[];
  /** The other versions of these files that clusters hold. */
  holds: HoldStatus[];
}

export interface ArrivalOptions {
  skipSilent?: boolean;
  allowHolds?: boolean;
  /** The clusters that were picked. The rest of a rollout is then not waited for. */
  cluster?: string[];
}

/** How far the copies of one upload have got. There are none until the pipeline has judged it. */
export function arrivalOf(files: FileSummary[], view: FleetView, options: ArrivalOptions): Arrival {
  const { skipSilent, allowHolds } = options;
  const counts = ({ silent }: { silent: boolean }) => !(silent && skipSilent);
  const ids = new Set(files.map(fileId));
  const holds = holdStatuses(view.clusters).filter((it) => ids.has(fileId(it)) && counts(it));
  if (files.length === 0) {
    const reason =
      view.pipelineProblem ?? view.archiveProblem ?? "the pipeline has not seen this version yet. Check the path";
    return { outcome: "waiting", reasons: [reason, ...view.sourceProblems.map(({ message }) => message)], holds };
  }

  const places = files.flatMap(({ clusters, exports }) => [
    ...clusters.filter(counts).map(({ cluster, state, error, silent }) => ({
      state,
      reason: `${cluster}: ${silent && state === "pending" ? "silent" : (error ?? state)}`,
    })),
    ...exports.map(({ export: name, state, notes }) => ({ state, reason: `export ${name}: ${notes[0] ?? state}` })),
  ]);
  const where = (...states: string[]) =>
    places.filter(({ state }) => states.includes(state)).map(({ reason }) => reason);
  const doubts = files.flatMap((file) => view.doubtsAbout(file)).filter(counts);
  const rollouts = files.flatMap(({ rollout }) => (rollout && isUnfinished(rollout, options) ? rollout : []));
  const objections = (some: RolloutStatus[]) =>
    some.flatMap((it) => it.objections.map(({ cluster, why }) => `${cluster} objects: ${why}`));
  const halts = rollouts.filter(({ state }) => state === "halted");
  const isAsked =
    places.some(({ state }) => state !== "skipped") ||
    rollouts.some(({ waves }) => waves.some(({ clusters }) => clusters > 0));

  // The first that has a reason decides.
  const findings: [Arrival["outcome"], string[]][] = [
    ["waiting", files.flatMap(({ delay }) => delay ?? [])],
    ["refused", files.flatMap(({ problems, missingApprovals }) => (missingApprovals?.onlyFault ? [] : problems))],
    ["waiting", files.flatMap(({ problems }) => problems)],
    ["halted", halts.map(({ by, reason }) => `halted by ${by}${reason && `: ${reason}`}`)],
    // The pipeline is about to halt it.
    ["waiting", objections(rollouts)],
    ["failed", where("failed", "stale")],
    ["waiting", [...where("pending"), ...doubts.map(({ cluster, doubt }) => `${cluster}: ${doubt}`)]],
    ["unwanted", isAsked ? [] : ["no cluster that reports asks for it, and no export takes it"]],
    ["waiting", rollouts.map(({ state, wave, waves }) => `${state} in wave ${wave} of ${waves.length}`)],
    ["held", allowHolds ? [] : holds.map(({ cluster }) => `${cluster}: it holds an earlier version`)],
  ];
  const [outcome, reasons] = findings.find(([, reasons]) => reasons.length > 0) ?? ["done", []];
  return { outcome, reasons, holds };
}

function isUnfinished({ state, waves }: RolloutStatus, { cluster }: ArrivalOptions): boolean {
  return state !== "undone" && (!cluster || waves.some(({ clusters, updated }) => updated < clusters));
}
