import type { RevocationStatus } from "../../schemas/output/status.ts";
import type { Revocation } from "../../schemas/records/revocation.ts";
import { isoTime } from "../../schemas/time.ts";
import { tagsOf } from "../revocation/invalidations.ts";
import { compareText } from "../text/order.ts";
import type { ClusterView } from "./cluster-view.ts";
import type { FleetRecords } from "./records.ts";

/** How far a revocation, or its lifting, has got. `isNew` is for the command that has just written it. */
export function revocationStatus(
  { target, generation, lifted, reason, by, at, related }: Revocation,
  clusters: readonly ClusterView[],
  kept: FleetRecords["kept"],
  { isNew = false } = {},
): RevocationStatus {
  const obeying = clusters.flatMap(({ name, revocations }) => {
    const report = revocations.get(target);
    return report && report.generation >= generation && report.lifted === lifted ? { cluster: name, ...report } : [];
  });
  // A cluster that never obeyed a revocation has nothing to lift. One that is not reporting may have obeyed it unheard,
  // but to count that for ever would list every old lifting for as long as any cluster is away.
  const waitedFor = clusters.filter(
    ({ revocations, state }) => !lifted || revocations.has(target) || (isNew && state !== "reporting"),
  );
  return {
    target,
    lifted,
    reason,
    by,
    at: isoTime(at),
    tags: tagsOf({ related }).sort(compareText),
    kept: (kept.get(target) ?? 0) >= generation,
    unconfirmed: waitedFor
      .filter(({ name }) => !obeying.some(({ cluster }) => cluster === name))
      .map((it) => ({ cluster: it.name, why: whyUnconfirmed(it) })),
    podCount: obeying.reduce((total, { podCount = 0 }) => total + podCount, 0),
    pods: obeying.flatMap(({ cluster, pods }) => pods.map((pod) => ({ cluster, ...pod }))),
    podsUnknownIn: obeying.filter(({ podCount }) => podCount === undefined).map(({ cluster }) => cluster),
  };
}

function whyUnconfirmed({ state, admission }: ClusterView): string {
  if (state !== "reporting") return state;
  return admission?.outdated ? "its webhooks cannot be updated" : "no answer yet";
}
