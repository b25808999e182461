import type { KubeApi } from "../../../clients/kubernetes/api.ts";
import { resourceOfKind } from "../../../clients/kubernetes/resources.ts";
import { readLiveWorkload, workloadKindOf } from "../../../rules/workload/read.ts";
import type { Workload } from "../../../rules/workload/workload.ts";
import { type Owner, podKind, type WorkloadKind } from "../../../schemas/workload.ts";
import type { ReviewSources } from "./sources.ts";

const keepMs = 5000;
const patienceMs = 1000;
const mostKept = 200;

/** Fetches the templates of denied pods' controllers. A DaemonSet that fails on every node costs one request. */
export function templateFetcher(api: KubeApi): ReviewSources["template"] {
  const recent = new Map<string, Promise<Workload | undefined>>();

  async function fetch(kind: WorkloadKind, namespace: string, { name, uid }: Owner): Promise<Workload | undefined> {
    const object = await api.get(resourceOfKind(kind, namespace), name, AbortSignal.timeout(patienceMs));
    // Without the uid, anyone could learn of another's template by claiming it as their owner.
    return object?.metadata.uid === uid ? readLiveWorkload(kind, object) : undefined;
  }

  return async (namespace, owner) => {
    const [kind, key] = [workloadKindOf(owner), `${namespace}/${owner.uid}`];
    if (kind && kind !== podKind && !recent.has(key) && recent.size < mostKept) {
      recent.set(
        key,
        fetch(kind, namespace, owner).catch(() => undefined),
      );
      setTimeout(() => recent.delete(key), keepMs).unref();
    }
    return recent.get(key);
  };
}
