import { EventEmitter } from "node:events";
import { LRUCache } from "lru-cache";
import type { KubeApi } from "../../../clients/kubernetes/api.ts";
import { resourceOfKind } from "../../../clients/kubernetes/resources.ts";
import { placedPodOf } from "../../../rules/nodes/placed-pod.ts";
import { readLiveWorkload } from "../../../rules/workload/read.ts";
import { podKind } from "../../../schemas/kubernetes/workload.ts";
import { unitMs } from "../../../schemas/time.ts";
import type { ObservedPod, ScopeIndex } from "./scope-index.ts";

/** Longer than a node holds an event, and then tries to send it. */
const lingerMs = 2 * unitMs.m;
const maxEndedOnNode = 500;

interface Ports {
  api: Pick<KubeApi, "get">;
  scope: ScopeIndex;
}

/** The pods whose events and totals a node may send: those in scope, and those that were until they ended a moment ago. */
export class TracedPods extends EventEmitter<{ change: [node: string] }> {
  readonly #ports: Ports;
  /** By node, and then by UID. */
  readonly #ended = new Map<string, LRUCache<string, ObservedPod>>();

  constructor(ports: Ports) {
    super();
    this.#ports = ports;
    ports.scope.on("change", (node) => this.emit("change", node));
    // A static pod's UID is only a claim, which nothing checks once its mirror has gone.
    ports.scope.on("end", (pod) => pod.placed.isStatic || this.#linger(pod));
  }

  observedOn(node: string): Map<string, ObservedPod> {
    const ended = [...(this.#ended.get(node) ?? [])].filter(
      ([, pod]) => this.#ports.scope.verdictOn(pod) === "observed",
    );
    return new Map([...ended, ...this.#ports.scope.podsOn(node)]);
  }

  hasEnded({ placed: { node, uid } }: ObservedPod): boolean {
    return this.#ended.get(node)?.has(uid) ?? false;
  }

  optedOutOn(node: string): Map<string, ObservedPod> {
    return this.#ports.scope.podsOn(node, "opted out");
  }

  #linger(pod: ObservedPod): void {
    const { node, uid } = pod.placed;
    const ended: LRUCache<string, ObservedPod> =
      this.#ended.get(node) ??
      new LRUCache({
        // With `max`, each node's would take room for that many at once.
        maxSize: maxEndedOnNode,
        sizeCalculation: () => 1,
        ttl: lingerMs,
        ttlAutopurge: true,
        // It is called for a pod that is replaced, too.
        disposeAfter: () => {
          if (ended.size === 0) this.#ended.delete(node);
          this.emit("change", node);
        },
      });
    this.#ended.set(node, ended.set(uid, pod));
    if (pod.placed.containers.length === 0 || pod.placed.containers.some(({ id }) => !id))
      void this.#learnContainers(pod, ended);
  }

  /** A quick pod goes from pending to finished, and the watch, which leaves finished pods out, never names its containers. */
  async #learnContainers(pod: ObservedPod, ended: LRUCache<string, ObservedPod>): Promise<void> {
    const { namespace, name, uid } = pod.placed;
    const placed = await this.#ports.api
      .get(resourceOfKind(podKind, namespace), name, AbortSignal.timeout(5000))
      .then((object) => object && placedPodOf(readLiveWorkload(podKind, object), object))
      .catch(() => undefined);
    if (placed?.uid !== uid || !ended.has(uid)) return;
    ended.set(uid, { ...pod, placed }, { noUpdateTTL: true });
  }
}
