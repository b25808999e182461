import { LRUCache } from "lru-cache";
import type { Clock } from "../../../clients/control/clock.ts";
import type { KubeApi } from "../../../clients/kubernetes/api.ts";
import { resourceOfKind } from "../../../clients/kubernetes/resources.ts";
import { readLiveWorkload, workloadKindOf } from "../../../rules/workload/read.ts";
import type { Workload } from "../../../rules/workload/workload.ts";
import { type Owner, podKind, type WorkloadKind } from "../../../schemas/kubernetes/workload.ts";
import type { ReviewSources } from "./sources.ts";

const keepMs = 5000;
const timeoutMs = 1000;

/** Fetches the templates of denied pods' controllers. A DaemonSet that fails on every node costs one request. */
export function templateFetcher(api: Pick<KubeApi, "get">, clock: Clock): ReviewSources["template"] {
  const recent = new LRUCache<string, Promise<Workload | undefined>>({
    max: 200,
    ttl: keepMs,
    ttlResolution: 0,
    perf: { now: clock.monotonic },
  });

  async function fetch(kind: WorkloadKind, namespace: string, { name, uid }: Owner): Promise<Workload | undefined> {
    const object = await api.get(resourceOfKind(kind, namespace), name, AbortSignal.timeout(timeoutMs));
    // Without the uid, anyone could learn of another's template by claiming it as their owner.
    return object?.metadata.uid === uid ? readLiveWorkload(kind, object) : undefined;
  }

  return async (namespace, owner) => {
    const [kind, key] = [workloadKindOf(owner), `${namespace}/${owner.uid}`];
    if (!kind || kind === podKind) return undefined;
    if (recent.size === recent.max) recent.purgeStale();
    // A full cache evicts nothing, so that a flood of denials cannot become a flood of requests.
    if (!recent.has(key) && recent.size < recent.max)
      recent.set(
        key,
        fetch(kind, namespace, owner).catch(() => undefined),
      );
    return recent.get(key);
  };
}
