import pMap from "p-map";
import { modeByOwner } from "../../../rules/admission/enforcement.ts";
import type { RunningPod } from "../../../rules/admission/running-pods.ts";
import { areSame, collect, inBatches, jsonBytes } from "../../../rules/collections/lists.ts";
import { countPods, summarizePod, type WorkloadSummaryBasis } from "../../../rules/drift/workload-summary.ts";
import { isMirrorPod } from "../../../rules/workload/mirror-pod.ts";
import { namespaceOf } from "../../../rules/workload/workload.ts";
import {
  type CountedWorkload,
  maxSummaryParts,
  workloadSummaryRepeatMs,
} from "../../../schemas/records/workload-summary.ts";
import { maxReportBytes, type Report, type Reporter } from "../runtime/sender.ts";
import { imagesIn } from "../state/installed.ts";
import { ownerFinder } from "../state/owners.ts";
import type { KnownPod } from "../state/pods.ts";
import type { LeaderPorts } from "./ports.ts";
import { fileStatesOf } from "./progress.ts";

const installingMs = 30_000;

type Caches = "enforced" | "pods" | "readStored" | "replicas" | "synced" | "usage";
type Ports = Pick<LeaderPorts, Caches | "api" | "clock" | "config">;

/** Tells the pipeline which privileged workloads the cluster has, when that changes. */
export function workloadSummaryReporter(ports: Ports): Reporter<"census"> {
  const { clock, config, pods, replicas, synced } = ports;
  const count = workloadCounter(ports);
  let [settledAt, lookedAt] = [clock.monotonic(), Number.NEGATIVE_INFINITY];
  return {
    name: "census",
    kind: "census",
    watches: [synced],
    warning: "cannot report its privileged workloads. If this lasts, run hallpass cluster update",
    async *collect(now) {
      const [result, time] = [synced.current, clock.monotonic()];
      // A timer may fire a little early, and each resync must count.
      if (time < lookedAt + 0.8 * config.intervals.resync) return;
      if (!result?.plan?.selectors.every(result.hasRead) || !pods.isWatching) return;
      // While files are being installed, their pods would each raise a finding.
      if (fileStatesOf(result, replicas).every(({ phase }) => phase !== "Pending")) settledAt = time;
      else if (time < settledAt + installingMs) return;
      yield { key: "all", beat: Math.floor(time / workloadSummaryRepeatMs), messages: await count(now) };
      lookedAt = time;
    },
  };
}

/** It judges a pod again only when the pod or the allowlists have changed, or time alone has outdated the answer. */
function workloadCounter(ports: Ports): (now: number) => Promise<Report<"census">["messages"]> {
  const { config, enforced, pods, readStored, usage } = ports;
  const ownersOf = ownerFinder(ports.api, "throw");
  let judged = new WeakMap<RunningPod, ReturnType<typeof summarizePod>>();
  let last: { from: unknown[]; pods: KnownPod[]; until: number; messages: Report<"census">["messages"] } | undefined;

  async function count({ privileged: pod, facts }: KnownPod, basis: WorkloadSummaryBasis, now: number) {
    if (!pod || !facts) return [];
    const [kept, namespace] = [judged.get(pod), namespaceOf(pod.workload)];
    const standing = kept && now < kept.until ? kept : summarizePod(pod, facts, basis, now);
    judged.set(pod, standing);
    const owners = await ownersOf({ owner: isMirrorPod(pod.workload) ? undefined : facts.owner, namespace });
    const workload = { namespace, ...(owners.at(-1) ?? { kind: "Pod", name: pod.workload.name }) };
    return [{ ...standing, workload, hasStarted: facts.images.size > 0 }];
  }

  return async (now) => {
    // The Secrets are read again, since what the last sync stored may have admitted a pod already.
    const [stored, allowlists, addons] = [readStored(), usage.allowlists, enforced.current];
    const privileged = pods
      .values()
      .filter((it) => it.privileged && it.privileged.workload.namespace !== config.namespace);
    if (!last || !areSame(last.from, [allowlists, addons])) [judged, last] = [new WeakMap(), undefined];
    if (last && now < last.until && areSame(privileged, last.pods)) return last.messages;

    const children = new Map(imagesIn(stored).map(({ digest, children }) => [digest, children]));
    const modeOf = modeByOwner(config.enforcement, () => addons ?? []);
    const basis: WorkloadSummaryBasis = {
      allowlists,
      childrenOf: (digest) => children.get(digest) ?? [],
      isAudited: (namespace, owner) => modeOf(namespace, owner) === "audit",
    };
    const counted = (await pMap(privileged, (pod) => count(pod, basis, now), { concurrency: 16 })).flat();
    const until = counted.reduce((soonest, it) => Math.min(soonest, it.until), now + workloadSummaryRepeatMs);
    const nodes = new Set(collect(privileged, ({ facts }) => (facts?.images.size ? facts.node : undefined)));
    last = { from: [allowlists, addons], pods: privileged, until, messages: inParts(countPods(counted), nodes.size) };
    return last.messages;
  };
}

function inParts(all: CountedWorkload[], nodes: number): Report<"census">["messages"] {
  const fitting = all.filter((it) => jsonBytes(it) <= maxReportBytes);
  const [first = [], ...rest] = inBatches(fitting, jsonBytes, maxReportBytes).slice(0, maxSummaryParts);
  const shares = [first, ...rest];
  const whole = { parts: shares.length, omitted: all.length - shares.flat().length, nodes };
  return (madeAt) => shares.map((workloads, part) => ({ madeAt, ...whole, part, workloads }));
}
