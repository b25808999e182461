import { EventEmitter } from "node:events";
import pMap from "p-map";
import { sha256 } from "../../../rules/catalog/keys.ts";
import { inBatches, jsonBytes } from "../../../rules/collections/lists.ts";
import { type Build, idOfBuild, idOfFunctionPart } from "../../../schemas/images/build.ts";
import { KiB } from "../../../schemas/limits.ts";
import type { InventoryReply, NodePass } from "../../../schemas/messages/node-api.ts";
import { inventoryRepeatMs, maxNodeParts, type NodePart, noProcesses } from "../../../schemas/records/inventory.ts";
import { maxReportBytes, type Report, type Reporter, type Sender } from "../runtime/sender.ts";
import { BuildQueue } from "./build-queue.ts";
import type { Nodes } from "./nodes.ts";
import { type NamingPorts, placementsOf } from "./placements.ts";
import type { ScopeIndex } from "./scope-index.ts";

/** Forwards new builds, and then what has changed on each node. */
export function inventoryReporter({ inventory }: { inventory: Inventory }): Reporter<"inventory"> {
  return {
    name: "inventory",
    kind: "inventory",
    watches: [inventory],
    debounceMs: 250,
    warning: "cannot forward the inventory, and will try again",
    collect: () => inventory.reports(),
  };
}

interface LastPass {
  pass: NodePass;
  at: number;
  /** What the pipeline was last told. */
  sent?: { hash: string; at: number };
}

type Ports = NamingPorts & { scope: ScopeIndex; nodes: Nodes; sender: Sender | undefined };

/** What nodes have reported that they run. */
export class Inventory extends EventEmitter<{ change: [] }> {
  readonly #ports: Ports;
  readonly #builds: BuildQueue;
  /** By node, so that a pod's record goes with the pod even if its node has fallen silent. */
  readonly #passes = new Map<string, LastPass>();
  readonly #due = new Set<string>();
  /** When each node that the pipeline has yet to be told of was deleted. */
  readonly #gone = new Map<string, number>();

  constructor(ports: Ports) {
    super();
    const { clock, nodes, scope, sender } = ports;
    this.#ports = ports;
    this.#builds = new BuildQueue(clock);
    scope.on("change", (node) => this.#passes.has(node) && this.#markDue(node));
    nodes.on("gone", (node) => {
      this.#passes.delete(node);
      this.#builds.forgetNode(node);
      this.#gone.set(node, clock.now());
      this.#markDue(node);
    });
    sender?.on("reconnect", () => {
      this.#builds.askAgain();
      for (const last of this.#passes.values()) last.sent = undefined;
    });
  }

  get reportingNodes(): number {
    const now = this.#ports.clock.now();
    return [...this.#passes.values()].filter(({ at }) => now - at < inventoryRepeatMs).length;
  }

  /** Returns the builds that it wants. What is said of a pod that is not this node's is dropped here. */
  takePass(node: string, { counters, containers }: NodePass): InventoryReply {
    const pods = this.#ports.scope.podsOn(node);
    const pass = { counters, containers: containers.filter(({ pod }) => pods.has(pod)) };
    this.#passes.set(node, { ...this.#passes.get(node), pass, at: this.#ports.clock.now() });
    this.#gone.delete(node);
    this.#markDue(node);
    const missing = [...buildsIn(pass)].filter((id) => this.#builds.lacks(id) || this.#builds.lacksFunctions(id));
    return { missing, missingFunctions: missing.filter((id) => this.#builds.lacksFunctions(id)) };
  }

  /** It takes only those that the node's last pass placed, and returns how many. */
  takeBuilds(node: string, builds: Build[], functions: string[] = []): number {
    const placed = buildsIn(this.#passes.get(node)?.pass);
    const wanted = builds.map((build) => [idOfBuild(build), build] as const).filter(([id]) => placed.has(id));
    this.#markDue(node);
    const parts = new Map(functions.map((part) => [idOfFunctionPart(part), part]));
    for (const [id, build] of wanted) {
      this.#builds.add(id, build, node);
      this.#builds.addFunctions(
        id,
        (build.functions?.parts ?? []).map((it) => parts.get(it)),
        node,
      );
    }
    return wanted.length;
  }

  /** The nodes are due again unless it is read to its end. */
  async *reports(): AsyncIterable<Report<"inventory">> {
    const due = [...this.#due];
    this.#due.clear();
    try {
      yield* this.#builds.batches();
      const news = await pMap(due, (node) => this.#newsOf(node), { concurrency: 16 });
      const parts = news.flatMap((it) => it?.parts ?? []);
      yield { messages: () => inBatches(parts, jsonBytes, maxReportBytes).map((nodes) => ({ nodes, builds: [] })) };
      for (const it of news) it?.onSent();
      due.length = 0;
    } finally {
      for (const node of due) this.#due.add(node);
    }
  }

  #markDue(node: string): void {
    // Only the first is news, so that a busy cluster does not hurry the retries while NATS is down.
    if (this.#due.size === 0) this.emit("change");
    this.#due.add(node);
  }

  async #newsOf(node: string): Promise<{ parts: NodePart[]; onSent(): void } | undefined> {
    const [last, goneAt, joinedAt] = [this.#passes.get(node), this.#gone.get(node), this.#ports.clock.now()];
    if (goneAt) {
      const part = { node, reportedAt: goneAt, joinedAt, part: 0, parts: 0, counters: noProcesses(), placements: [] };
      return { parts: [part], onSent: () => this.#gone.delete(node) };
    }
    if (!last) return undefined;
    const { pass, at, sent } = last;
    const placements = await placementsOf(pass.containers, this.#ports.scope.podsOn(node), this.#ports);
    const hash = sha256(JSON.stringify([placements, pass.counters.unreadable]));
    if (sent?.hash === hash && at < sent.at + inventoryRepeatMs) return undefined;
    const [first = [], ...rest] = inBatches(placements, jsonBytes, maxReportBytes - 2 * KiB).slice(0, maxNodeParts);
    const whole = { node, reportedAt: at, joinedAt, parts: 1 + rest.length, counters: pass.counters };
    return {
      parts: [first, ...rest].map((placements, part) => ({ ...whole, part, placements })),
      onSent: () => Object.assign(this.#passes.get(node) ?? {}, { sent: { hash, at } }),
    };
  }
}

function buildsIn(pass: NodePass | undefined): Set<string> {
  return new Set(pass?.containers.flatMap(({ builds }) => builds));
}
