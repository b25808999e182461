import { EventEmitter } from "node:events";
import type { Reflector, WatchPorts } from "../../../clients/kubernetes/reflector.ts";
import { sha256 } from "../../../rules/catalog/keys.ts";
import type { PlacedPod } from "../../../rules/nodes/placed-pod.ts";
import { ScopeFilter } from "../../../rules/nodes/scope.ts";
import { compareText } from "../../../rules/text/order.ts";
import type { ScopeSettings } from "../../../schemas/config/agent-config.ts";
import type { ScopeReply } from "../../../schemas/messages/node-api.ts";
import { watchOptOuts } from "../state/namespaces.ts";
import type { KnownPod, Pods } from "../state/pods.ts";
import { HttpError } from "./http-error.ts";

export interface ObservedPod extends KnownPod {
  placed: PlacedPod;
}

/** The pods that passed the operator's filters, by node. No other is in it, so no answer can name one. */
export class ScopeIndex extends EventEmitter<{ change: [node: string]; end: [pod: ObservedPod] }> {
  readonly #namespaces: Reflector<boolean>;
  readonly #pods: Pods;
  readonly #filter: ScopeFilter;
  /** By node, and then by the pod's key. */
  readonly #observed = new Map<string, Map<string, ObservedPod>>();
  /** Those that would be observed had they not opted out, and on which policies are still enforced. */
  readonly #optedOut = new Map<string, Map<string, ObservedPod>>();
  /** The hash that each static pod claims, in scope or not, in the same arrangement. */
  readonly #claims = new Map<string, Map<string, string>>();
  /** By the pod's key, for those in any of them. */
  readonly #nodeOf = new Map<string, string>();

  constructor(settings: ScopeSettings, pods: Pods, ports: WatchPorts) {
    super();
    this.#pods = pods;
    this.#filter = new ScopeFilter(settings);
    this.#namespaces = watchOptOuts(ports).on("change", (name) => this.#placeAll(name ? `${name}/` : ""));
    this.#pods.on("change", (key) => (key ? this.#place(key) : this.#placeAll("")));
  }

  get hasSynced(): boolean {
    return this.#pods.hasSynced && this.#namespaces.hasSynced;
  }

  /** By UID. A hash that two pods claim is neither's, or a forged mirror pod could bring an excluded one into scope. */
  podsOn(node: string, which: "observed" | "opted out" = "observed"): Map<string, ObservedPod> {
    // A copy that has lost its watch may be missing an opt-out.
    if (!this.#pods.isWatching || !this.#namespaces.isWatching)
      throw new HttpError(503, "the gateway does not know the cluster's pods at the moment");
    const claims = [...(this.#claims.get(node)?.values() ?? [])];
    const isAlone = ({ placed: { uid } }: ObservedPod) => claims.indexOf(uid) === claims.lastIndexOf(uid);
    return new Map(
      [...((which === "observed" ? this.#observed : this.#optedOut).get(node)?.values() ?? [])]
        .filter(isAlone)
        .map((pod) => [pod.placed.uid, pod]),
    );
  }

  scopeOf(node: string): ScopeReply {
    const pods = [...this.podsOn(node)].sort(([a], [b]) => compareText(a, b));
    const revision = sha256(
      pods.map(([uid, { placed }]) => [uid, ...placed.containers.map(({ id }) => id)]).join(" "),
    ).slice(0, 32);
    return { version: 1, node, revision, pods: pods.map(([uid]) => ({ uid })) };
  }

  #placeAll(prefix: string): void {
    const { items } = this.#pods;
    for (const key of this.#nodeOf.keys()) if (!items.has(key)) this.#place(key);
    for (const key of items.keys()) if (key.startsWith(prefix)) this.#place(key);
  }

  #place(key: string): void {
    const before = this.#nodeOf.get(key);
    const was = this.#observed.get(before ?? "")?.get(key);
    if (before !== undefined) {
      for (const byNode of [this.#observed, this.#optedOut, this.#claims])
        if (byNode.get(before)?.delete(key) && !byNode.get(before)?.size) byNode.delete(before);
      this.#nodeOf.delete(key);
    }
    const { placed, privileged } = this.#pods.get(key) ?? {};
    const verdict = placed && this.verdictOn({ placed, privileged });
    if (placed && verdict !== "excluded")
      put(verdict === "observed" ? this.#observed : this.#optedOut, placed.node, key, { placed, privileged });
    if (placed?.isStatic) put(this.#claims, placed.node, key, placed.uid);
    if (placed && (verdict !== "excluded" || placed.isStatic)) this.#nodeOf.set(key, placed.node);
    if (was && was.placed.uid !== placed?.uid) this.emit("end", was);
    for (const node of new Set([before, this.#nodeOf.get(key)])) if (node !== undefined) this.emit("change", node);
  }

  /** A namespace that has not been seen yet may have opted out. */
  verdictOn({ placed: { namespace, hasOptedOut }, privileged }: ObservedPod): ReturnType<ScopeFilter["verdictOn"]> {
    const namespaceHas = this.#namespaces.get(namespace) ?? true;
    return this.#filter.verdictOn({
      namespace,
      hasOptedOut: hasOptedOut || namespaceHas,
      needsAllowlist: privileged !== undefined,
    });
  }
}

function put<T>(byNode: Map<string, Map<string, T>>, node: string, key: string, value: T): void {
  byNode.set(node, (byNode.get(node) ?? new Map<string, T>()).set(key, value));
}
