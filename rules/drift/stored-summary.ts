import { KiB } from "../../schemas/limits.ts";
import type {
  CountedWorkload,
  Departed,
  StoredWorkloadSummary,
  WorkloadRef,
  WorkloadSummaryPart,
} from "../../schemas/records/workload-summary.ts";
import { departedRetentionMs } from "../../schemas/records/workload-summary.ts";
import { unitMs } from "../../schemas/time.ts";
import { inBatches, jsonBytes } from "../collections/lists.ts";

/** The newest workload summary of a cluster, from its parts. */
export interface WorkloadSummary {
  cluster: string;
  heardAt: number;
  /** While the parts of a new one arrive, a workload may be in none. */
  isWhole: boolean;
  omitted: number;
  nodes?: number;
  workloads: CountedWorkload[];
  /** Admitted workloads that have no pod at the moment. */
  departed: Departed[];
}

export function keyOfWorkload({ namespace, kind, name }: WorkloadRef): string {
  return `${namespace}/${kind}/${name}`;
}

/** What to store for a report, unless a later one is there. One that a wrong clock misdated shuts out no other. */
export function nextWorkloadSummary(
  report: WorkloadSummaryPart,
  heardAt: number,
  stored: StoredWorkloadSummary | undefined,
): StoredWorkloadSummary | undefined {
  const wasMisdated = stored && stored.madeAt > stored.heardAt + 5 * unitMs.m;
  if (stored && (wasMisdated ? heardAt <= stored.heardAt : report.madeAt <= stored.madeAt)) return undefined;
  const present = new Set(report.workloads.map(({ workload }) => keyOfWorkload(workload)));
  const leaving = (stored?.workloads ?? [])
    .filter(({ allowlists }) => allowlists.length > 0)
    .map((it) => ({ ...it, pods: 0, started: 0, leftAt: heardAt }));
  const all = [...leaving, ...(stored?.departed ?? [])].filter(
    ({ workload, leftAt }) => !present.has(keyOfWorkload(workload)) && heardAt < leftAt + departedRetentionMs,
  );
  const [departed = []] = inBatches(all, jsonBytes, 400 * KiB);
  return { ...report, heardAt, departed };
}

export function workloadSummaryFrom(stored: readonly StoredWorkloadSummary[]): WorkloadSummary | undefined {
  const [newest] = stored.toSorted((a, b) => b.heardAt - a.heardAt);
  if (!newest) return undefined;
  const { cluster, heardAt, omitted, nodes, parts, madeAt } = newest;
  const current = stored.filter(({ part }) => part < parts).sort((a, b) => a.part - b.part);
  const workloads = current.flatMap((it) => it.workloads);
  const present = new Set(workloads.map(({ workload }) => keyOfWorkload(workload)));
  return {
    cluster,
    heardAt,
    isWhole: current.filter((it) => it.madeAt === madeAt).length === parts,
    omitted,
    nodes,
    workloads,
    departed: stored.flatMap((it) => it.departed).filter(({ workload }) => !present.has(keyOfWorkload(workload))),
  };
}
