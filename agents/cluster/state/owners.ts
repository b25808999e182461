import { LRUCache } from "lru-cache";
import type { KubeApi } from "../../../clients/kubernetes/api.ts";
import { resourceOfKind } from "../../../clients/kubernetes/resources.ts";
import { collect } from "../../../rules/collections/lists.ts";
import type { PlacedPod } from "../../../rules/nodes/placed-pod.ts";
import { printable } from "../../../rules/text/printable.ts";
import { controllerOf, workloadKindOf } from "../../../rules/workload/read.ts";
import type { Owner } from "../../../schemas/kubernetes/workload.ts";
import type { Placement } from "../../../schemas/records/inventory.ts";

const timeoutMs = 5000;

export type OwnersOf = (pod: Pick<PlacedPod, "owner" | "namespace">) => Promise<Placement["owners"]>;

/** Follows a pod's controller to that one's own: a ReplicaSet to its Deployment, and a Job to its CronJob. */
export function ownerFinder(api: Pick<KubeApi, "get">, onFailure: "stop short" | "throw"): OwnersOf {
  const above = new LRUCache<string, Promise<Owner | undefined>>({ maxSize: 50_000, sizeCalculation: () => 1 });

  function ownerOf(owner: Owner, namespace: string): Promise<Owner | undefined> | undefined {
    const [kind, key] = [workloadKindOf(owner), `${namespace}/${owner.uid}`];
    if (kind && ["ReplicaSet", "Job"].includes(kind.kind) && !above.has(key)) {
      const found = api.get(resourceOfKind(kind, namespace), owner.name, AbortSignal.timeout(timeoutMs)).then(
        (object) => (object?.metadata.uid === owner.uid ? controllerOf(object) : undefined),
        // The next pass asks again.
        (error: unknown) => {
          above.delete(key);
          return onFailure === "throw" ? Promise.reject(error) : undefined;
        },
      );
      above.set(key, found);
    }
    return above.get(key);
  }

  return async ({ owner, namespace }) =>
    collect(
      [owner, owner && (await ownerOf(owner, namespace))],
      (it) => it && { kind: printable(it.kind, 63), name: printable(it.name, 253) },
    );
}
