import type { FileSummary } from "../../schemas/output/status.ts";
import type { FleetView } from "./fleet.ts";

export interface Rollout {
  outcome: "done" | "refused" | "failed" | "waiting";
  /** Why it is not done. */
  reasons: string[];
}

/** How far the copies of one upload have got. There are none until the pipeline has judged it. */
export function rolloutOf(
  files: FileSummary[],
  view: FleetView,
  { skipSilent = false }: { skipSilent?: boolean },
): Rollout {
  if (files.length === 0)
    return {
      outcome: "waiting",
      reasons: [view.pipelineProblem ?? "the pipeline has not seen this version yet. Check the path"],
    };
  const delays = files.flatMap(({ delay }) => delay ?? []);
  if (delays.length > 0) return { outcome: "waiting", reasons: delays };
  const problems = files.flatMap((file) => file.problems);
  if (problems.length > 0) return { outcome: "refused", reasons: problems };

  const places = files.flatMap(({ clusters, exports }) => [
    ...clusters
      .filter(({ silent }) => !(silent && skipSilent))
      .map(({ cluster, state, error, silent }) => ({
        state,
        reason: `${cluster}: ${silent && state === "pending" ? "silent" : (error ?? state)}`,
      })),
    ...exports.map(({ export: name, state, notes }) => ({ state, reason: `export ${name}: ${notes[0] ?? state}` })),
  ]);
  const reasonsWhere = (...states: string[]) =>
    places.filter(({ state }) => states.includes(state)).map(({ reason }) => reason);
  const doubts = files.flatMap((file) => view.doubtsAbout(file)).filter(({ silent }) => !(silent && skipSilent));
  const failures = reasonsWhere("failed", "stale");
  const waits = [...reasonsWhere("pending"), ...doubts.map((it) => `${it.cluster}: ${it.doubt}`)];
  if (failures.length > 0) return { outcome: "failed", reasons: failures };
  return { outcome: waits.length > 0 ? "waiting" : "done", reasons: waits };
}
