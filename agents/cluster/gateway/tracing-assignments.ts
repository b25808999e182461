import { sha256 } from "../../../rules/catalog/keys.ts";
import type { PlacedPod } from "../../../rules/nodes/placed-pod.ts";
import {
  type InstalledPolicy,
  type PodAssignment,
  policiesOfHost,
  policiesOfPod,
} from "../../../rules/nodes/tracing-assignment.ts";
import { compareText } from "../../../rules/text/order.ts";
import type { TracingAssignment } from "../../../schemas/messages/node-api.ts";
import type { NodeCatalog, NodeFiles } from "./files.ts";
import type { ObservedPod } from "./scope-index.ts";
import type { TracedPods } from "./traced-pods.ts";

/** The cluster's policies, as nodes are told of them. */
interface PolicySet {
  installed: InstalledPolicy[];
  shared: Pick<TracingAssignment, "keys" | "files" | "policies" | "host">;
  hash: string;
  byPod: WeakMap<PlacedPod, PodAssignment>;
}

/** Works out which policies each pod and container has, so that a node needs no pod's name or labels. */
export class TracingAssignments {
  readonly #pods: TracedPods;
  readonly #ownNamespace: string;
  readonly #files: NodeFiles;
  #last: { catalog: NodeCatalog; policySet: PolicySet } | undefined;

  constructor(pods: TracedPods, files: NodeFiles, ownNamespace: string) {
    this.#pods = pods;
    this.#files = files;
    this.#ownNamespace = ownNamespace;
  }

  readonly for = (node: string): TracingAssignment => {
    const { installed, shared, hash, byPod } = this.#policySet();
    const assign =
      (isObserved: boolean) =>
      ({ placed }: ObservedPod) => {
        const own = byPod.get(placed) ?? policiesOfPod(installed, placed);
        byPod.set(placed, own);
        return { uid: placed.uid, isObserved, isSpared: placed.namespace === this.#ownNamespace, ...own };
      };
    const pods = [
      ...[...this.#pods.observedOn(node).values()].map(assign(true)),
      ...[...this.#pods.optedOutOn(node).values()].map(assign(false)),
    ]
      .filter(({ isObserved, all, some }) => isObserved || all.length + some.length > 0)
      .sort((a, b) => compareText(a.uid, b.uid));
    return { version: 1, revision: sha256(hash + JSON.stringify(pods)).slice(0, 32), ...shared, pods };
  };

  get tracesHost(): boolean {
    return this.#policySet().shared.host.length > 0;
  }

  #policySet(): PolicySet {
    const { catalog } = this.#files.current;
    if (this.#last?.catalog !== catalog) this.#last = { catalog, policySet: policySetOf(catalog) };
    return this.#last.policySet;
  }
}

function policySetOf({ keys, files: all }: NodeCatalog): PolicySet {
  const files = all.filter(({ policies }) => policies.length > 0);
  const installed = files.flatMap(({ policies, bounds }) => policies.map((policy) => ({ policy, bounds })));
  const shared = {
    keys,
    files: files.map(({ hash }) => hash),
    policies: installed.map(({ policy }) => policy.id),
    host: policiesOfHost(installed),
  };
  return { installed, shared, hash: sha256(JSON.stringify(shared)), byPod: new WeakMap() };
}
