import type { HeldWorkload } from "../../schemas/records/holds.ts";
import type { WorkloadRef } from "../../schemas/records/workload-summary.ts";
import type { Dependent } from "../admission/running-pods.ts";
import { compareText } from "../text/order.ts";
import { workloadId } from "../workload/lineage.ts";

/** What a cluster runs, and may yet run. */
export interface ClusterWorkloads {
  dependents: readonly Dependent[];
  /** Nothing, for an operator's own kind, which is not watched. */
  exists(workload: WorkloadRef): boolean | undefined;
}

/**
 * The workloads of a hold, in order: those that need it now, and those that did and have not been seen to do without it.
 * A restart has a moment with no pod, and a forced upgrade has one with no controller.
 */
export function heldWorkloads(
  listed: readonly HeldWorkload[],
  needy: readonly Dependent[],
  cluster: ClusterWorkloads,
  { now, removalGraceMs }: { now: number; removalGraceMs: number },
): HeldWorkload[] {
  const held = new Map<string, HeldWorkload>();
  for (const { partOf, workload } of needy) {
    const byTemplate = workload.kind === partOf.kind || (held.get(workloadId(partOf))?.byTemplate ?? false);
    held.set(workloadId(partOf), { ...partOf, byTemplate });
  }
  for (const workload of listed) {
    const id = workloadId(workload);
    if (held.has(id)) continue;
    const exists = cluster.exists(workload);
    if ((workload.byTemplate && exists) || withPods(cluster).has(id)) continue;
    const goneAt = exists === false ? Math.min(workload.goneAt ?? now, now) : undefined;
    if (goneAt === undefined || now < goneAt + removalGraceMs) held.set(id, { ...workload, goneAt });
  }
  return [...held].sort(([a], [b]) => compareText(a, b)).map(([, workload]) => workload);
}

const running = new WeakMap<ClusterWorkloads, Set<string>>();

function withPods(cluster: ClusterWorkloads): Set<string> {
  const pods = () => cluster.dependents.filter(({ workload }) => workload.kind === "Pod");
  const ids = running.get(cluster) ?? new Set(pods().map(({ partOf }) => workloadId(partOf)));
  running.set(cluster, ids);
  return ids;
}
