import type { Signed } from "../../../../rules/catalog/envelope.ts";
import { sha256 } from "../../../../rules/catalog/keys.ts";
import { collect, inBatches } from "../../../../rules/collect.ts";
import type { PlacedPod } from "../../../../rules/nodes/placed-pod.ts";
import { fileId } from "../../../../rules/sync/paths.ts";
import { compareText, unique } from "../../../../rules/text/order.ts";
import {
  type InstalledPolicy,
  type PodOrders,
  policiesOfHost,
  policiesOfPod,
} from "../../../../rules/tracing/orders.ts";
import type { Policy } from "../../../../rules/tracing/policy.ts";
import { policiesIn } from "../../../../rules/tracing/read.ts";
import type { Entry } from "../../../../schemas/catalog.ts";
import { limits } from "../../../../schemas/limits.ts";
import type { TracingOrders } from "../../../../schemas/node-api.ts";
import type { AgentContext } from "../../context.ts";
import type { Installed } from "../../state/installed.ts";
import { Refused } from "../refusal.ts";
import type { ObservedPod } from "../scope-index.ts";
import type { TracedPods } from "./traced-pods.ts";

/** The cluster's policies, as nodes are told of them. */
interface Edition {
  installed: InstalledPolicy[];
  /** Each entry's bytes, by their hash. */
  entries: Map<string, Uint8Array>;
  shared: Pick<TracingOrders, "keys" | "files" | "policies" | "host">;
  hash: string;
  byPod: WeakMap<PlacedPod, PodOrders>;
}

/** Works out which policies each pod and container has, so that a node needs no pod's name or labels. */
export class Orders {
  readonly #pods: TracedPods;
  readonly #context: Pick<AgentContext, "installed" | "config">;
  readonly #files = new WeakMap<Signed<Entry>, { hash: string; policies: Policy[] }>();
  #last: { from: Installed; edition: Edition } | undefined;

  constructor(pods: TracedPods, context: Pick<AgentContext, "installed" | "config">) {
    this.#pods = pods;
    this.#context = context;
  }

  readonly for = (node: string): TracingOrders => {
    const { installed, shared, hash, byPod } = this.#edition();
    const ordersOf =
      (isObserved: boolean) =>
      ({ placed }: ObservedPod) => {
        const own = byPod.get(placed) ?? policiesOfPod(installed, placed);
        byPod.set(placed, own);
        return { uid: placed.uid, isObserved, isSpared: placed.namespace === this.#context.config.namespace, ...own };
      };
    const pods = [
      ...[...this.#pods.observedOn(node).values()].map(ordersOf(true)),
      ...[...this.#pods.optedOutOn(node).values()].map(ordersOf(false)),
    ]
      .filter(({ isObserved, all, some }) => isObserved || all.length + some.length > 0)
      .sort((a, b) => compareText(a.uid, b.uid));
    return { version: 1, revision: sha256(hash + JSON.stringify(pods)).slice(0, 32), ...shared, pods };
  };

  get tracesHost(): boolean {
    return this.#edition().shared.host.length > 0;
  }

  /** Escaped as JSON, they still fit one answer. */
  entriesOf(files: string[]): string[] {
    const { entries } = this.#edition();
    const [first = []] = inBatches(
      collect(unique(files), (hash) => entries.get(hash)),
      ({ length }) => length,
      limits.nodeRequestBytes / 2,
    );
    return first.map((bytes) => Buffer.from(bytes).toString());
  }

  /** An answer with no policies would end enforcement, so there is none until they are known. */
  #edition(): Edition {
    const from = this.#context.installed.current;
    if (!from) throw new Refused(503, "the gateway does not know the cluster's policies yet");
    if (this.#last?.from !== from) this.#last = { from, edition: this.#editionOf(from.forNodes) };
    return this.#last.edition;
  }

  #editionOf({ keyList, files }: Installed["forNodes"]): Edition {
    const read = files
      .toSorted((a, b) => compareText(fileId(a.entry.value), fileId(b.entry.value)))
      .map((file) => ({ ...file, ...this.#read(file.entry) }));
    const installed = read.flatMap(({ policies, bounds }) => policies.map((policy) => ({ policy, bounds })));
    const shared = {
      keys: keyList && Buffer.from(keyList).toString(),
      files: read.map(({ hash }) => hash),
      policies: installed.map(({ policy }) => policy.id),
      host: policiesOfHost(installed),
    };
    return {
      installed,
      shared,
      entries: new Map(read.map(({ hash, entry }) => [hash, entry.bytes])),
      hash: sha256(JSON.stringify(shared)),
      byPod: new WeakMap(),
    };
  }

  #read(entry: Signed<Entry>): { hash: string; policies: Policy[] } {
    const file = this.#files.get(entry) ?? { hash: sha256(entry.bytes), policies: policiesIn(entry.value).policies };
    this.#files.set(entry, file);
    return file;
  }
}
