import type { Entry, FileRef } from "../../schemas/records/catalog.ts";
import type { NamedRun, NodeUse, Totals, UseHistory } from "../../schemas/records/use.ts";
import type {
  CountedContainer,
  CountedWorkload,
  MatchedEntry,
  StoredWorkloadSummary,
  WorkloadRef,
} from "../../schemas/records/workload-summary.ts";
import { workloadSummaryRepeatMs } from "../../schemas/records/workload-summary.ts";
import { fileId } from "../catalog/paths.ts";
import { append, collect } from "../collections/lists.ts";
import { keyOfWorkload, workloadSummaryFrom } from "../drift/stored-summary.ts";
import { unique } from "../text/order.ts";
import { pluralize } from "../text/printable.ts";
import { describeWorkload } from "../workload/workload.ts";
import { combineTotals, isCurrentUse, noTotals } from "./history.ts";

/** All that a review is made from, verified. */
export interface UseRecords {
  clusters: string[];
  entries: Entry[];
  workloadSummaries: StoredWorkloadSummary[];
  nodes: NodeUse[];
  histories: UseHistory[];
  now: number;
}

/** A container of a workload that matched an entry, in one cluster. */
export interface Holder {
  cluster: string;
  counted: CountedWorkload & { leftAt?: number };
  container: CountedContainer;
  pass: MatchedEntry;
}

type Measure = "capabilities" | "mounts";

/** What has been seen of some containers. */
export interface Observation {
  totals: Totals;
  /** Why a total of 0 does not mean that nothing was used. */
  doubts: Record<Measure, string[]>;
  histories: UseHistory[];
  nodes: string[];
}

const add = (a: number, b: number) => a + b;

/** Joins each cluster's workload summary to its nodes' totals. */
export class Observations {
  /** Clusters whose workload summary is missing, old or incomplete. */
  readonly uncounted: string[] = [];
  readonly #holders = new Map<string, Holder[]>();
  /** These two by cluster, workload and container. */
  readonly #runs = new Map<string, { run: NamedRun; on: NodeUse }[]>();
  readonly #histories = new Map<string, UseHistory[]>();
  /** How many pods each workload has started, of whatever shape. */
  readonly #started = new Map<string, number>();

  constructor({ clusters, workloadSummaries, nodes, histories, now }: UseRecords) {
    const parts = new Map<string, StoredWorkloadSummary[]>();
    for (const part of workloadSummaries) append(parts, part.cluster, part);
    for (const cluster of clusters) {
      const summary = workloadSummaryFrom(parts.get(cluster) ?? []);
      if (!summary?.isWhole || summary.omitted > 0 || now > summary.heardAt + 3 * workloadSummaryRepeatMs)
        this.uncounted.push(cluster);
      for (const counted of [...(summary?.workloads ?? []), ...(summary?.departed ?? [])])
        this.#count(cluster, counted);
    }
    for (const on of nodes.filter((it) => isCurrentUse(it, now)))
      for (const run of on.runs) append(this.#runs, keyOf(on.cluster, run.workload, run.container), { run, on });
    for (const it of histories) append(this.#histories, keyOf(it.cluster, it.workload, it.container), it);
  }

  holdersOf(file: FileRef, allowlist: string): Holder[] {
    return this.#holders.get(`${fileId(file)} ${allowlist}`) ?? [];
  }

  of(holders: readonly Holder[]): Observation {
    const distinct = [
      ...new Map(holders.map((it) => [keyOf(it.cluster, it.counted.workload, it.container.name), it])).values(),
    ];
    const lasting = distinct.filter(mayRunAgain);
    const unknown = this.uncounted
      .slice(0, 3)
      .map((cluster) => `${cluster} has no current census. To do without it, name the others with --cluster`);
    const doubtsAbout = (measure: Measure) =>
      unique([...unknown, ...collect(lasting.length > 0 ? lasting : distinct, (it) => this.#doubtAbout(it, measure))]);
    const keys = unique(
      distinct.flatMap(({ cluster, counted, container }) =>
        [container.name, ""].map((name) => keyOf(cluster, counted.workload, name)),
      ),
    );
    const runs = keys.flatMap((key) => this.#runs.get(key) ?? []);
    const histories = keys.flatMap((key) => this.#histories.get(key) ?? []);
    const sum = (all: Totals[]) => all.reduce((a, b) => combineTotals(a, b, add), noTotals());
    return {
      totals: combineTotals(
        sum(runs.map(({ run }) => run.totals)),
        sum(histories.map(({ totals }) => totals)),
        Math.max,
      ),
      doubts: { capabilities: doubtsAbout("capabilities"), mounts: doubtsAbout("mounts") },
      histories,
      nodes: unique([
        ...runs.map(({ on }) => `${on.cluster}/${on.node}`),
        ...histories.flatMap(({ cluster, nodes }) => nodes.map((it) => `${cluster}/${it}`)),
      ]),
    };
  }

  #count(cluster: string, counted: Holder["counted"]): void {
    for (const container of counted.containers) {
      const [{ pass }, key] = [container, keyOf(cluster, counted.workload, container.name)];
      if (pass) append(this.#holders, `${fileId(pass)} ${pass.allowlist}`, { cluster, counted, container, pass });
      this.#started.set(key, (this.#started.get(key) ?? 0) + counted.started);
    }
  }

  /** Each pod that runs now must have been watched from its start, by a kernel that could tell. */
  #doubtAbout({ cluster, counted: { workload }, container }: Holder, measure: Measure): string | undefined {
    const [key, who] = [keyOf(cluster, workload, container.name), `${describeWorkload(workload)} in ${cluster}`];
    const [runs, started] = [(this.#runs.get(key) ?? []).filter(({ run }) => !run.isOver), this.#started.get(key) ?? 0];
    const blind = runs.find(({ on }) => on.lacks[measure]);
    const watched = new Set(runs.filter(({ run }) => run.isFromStart).map(({ run }) => run.pod)).size;
    if (blind) return `the node ${blind.on.node} in ${cluster} cannot count ${measure}: ${blind.on.lacks[measure]}`;
    if (runs.some(({ run }) => !run.isFromStart)) return `${who} started before the watch did. Restart it`;
    if (watched < started)
      return `no node has reported on ${started - watched} of the ${pluralize(started, "pod")} of ${who}`;
    return this.#histories.get(key)?.some(({ whole }) => whole.includes(measure))
      ? undefined
      : `${who} has not been watched from its start`;
  }
}

function keyOf(cluster: string, workload: WorkloadRef, container: string): string {
  return `${cluster} ${keyOfWorkload(workload)} ${container}`;
}

/** A controller that has no pod may only be scaled to zero. */
export function mayRunAgain({ counted: { leftAt, workload } }: Holder): boolean {
  return leftAt === undefined || !["Pod", "Job"].includes(workload.kind);
}
