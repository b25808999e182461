import pMap from "p-map";
import { Rerunner } from "../../../clients/rerunner.ts";
import { sha256 } from "../../../rules/catalog/keys.ts";
import { inBatches, jsonBytes } from "../../../rules/collect.ts";
import { idOfBuild } from "../../../rules/inventory/build-id.ts";
import type { Build } from "../../../schemas/build.ts";
import { messageOf } from "../../../schemas/errors.ts";
import {
  inventoryRecords,
  inventoryRepeatMs,
  mostNodeParts,
  type NodePart,
  noProcesses,
} from "../../../schemas/inventory.ts";
import { KiB } from "../../../schemas/limits.ts";
import type { NodePass } from "../../../schemas/node-api.ts";
import type { AgentContext } from "../context.ts";
import { reportRoom } from "../reports/sender.ts";
import { BuildQueue } from "./build-queue.ts";
import { type Joiner, joiner } from "./join.ts";
import type { Nodes } from "./nodes.ts";
import type { ScopeIndex } from "./scope-index.ts";

const gatherMs = 250;

interface Heard {
  pass: NodePass;
  at: number;
  /** What the pipeline was last told. */
  told?: { hash: string; at: number };
}

/** Takes what nodes report, and forwards what has changed. */
export class InventoryIntake {
  readonly #index: ScopeIndex;
  readonly #context: AgentContext;
  readonly #join: Joiner;
  readonly #flusher: Rerunner;
  readonly #builds = new BuildQueue();
  /** Each node's last pass, so that a pod's record goes with the pod even if its node has fallen silent. */
  readonly #heard = new Map<string, Heard>();
  readonly #due = new Set<string>();
  /** When each node that the pipeline has yet to be told of was deleted. */
  readonly #gone = new Map<string, number>();
  #isGathering = false;

  constructor(index: ScopeIndex, nodes: Nodes, context: AgentContext) {
    const onError = (error: unknown) =>
      context.log.warn({ error: messageOf(error) }, "cannot forward the inventory, and will try again");
    this.#index = index;
    this.#context = context;
    this.#join = joiner(context);
    this.#flusher = new Rerunner(() => this.#flush(), onError, context.signal);
    index.on("change", (node) => this.#heard.has(node) && this.#soon(node));
    nodes.on("gone", (node) => {
      this.#heard.delete(node);
      this.#builds.forgetNode(node);
      this.#gone.set(node, Date.now());
      this.#soon(node);
    });
  }

  get reportingNodes(): number {
    return [...this.#heard.values()].filter(({ at }) => Date.now() - at < inventoryRepeatMs).length;
  }

  /** Returns the builds that it wants. What is said of a pod that is not this node's is dropped here. */
  takePass(node: string, { counters, containers }: NodePass): string[] {
    const pods = this.#index.podsOn(node);
    const pass = { counters, containers: containers.filter(({ pod }) => pods.has(pod)) };
    this.#heard.set(node, { ...this.#heard.get(node), pass, at: Date.now() });
    this.#gone.delete(node);
    this.#soon(node);
    return [...buildsIn(pass)].filter((id) => this.#builds.lacks(id));
  }

  /** It takes only those that the node's last pass placed, and returns how many. */
  takeBuilds(node: string, builds: Build[]): number {
    const placed = buildsIn(this.#heard.get(node)?.pass);
    const wanted = builds.map((build) => [idOfBuild(build), build] as const).filter(([id]) => placed.has(id));
    this.#soon(node);
    for (const [id, build] of wanted) this.#builds.add(id, build, node);
    return wanted.length;
  }

  /** For when NATS may have lost what it was sent. */
  readonly resend = (): void => {
    this.#builds.askAgain();
    for (const heard of this.#heard.values()) heard.told = undefined;
  };

  #soon(node: string): void {
    this.#due.add(node);
    if (!this.#isGathering) this.#flusher.requestIn(gatherMs);
    this.#isGathering = true;
  }

  async #flush(): Promise<void> {
    const { config, send } = this.#context;
    const forward = async (nodes: NodePart[], builds: Build[]) =>
      send?.("inventory", inventoryRecords.report, { cluster: config.cluster, nodes, builds });
    const due = [...this.#due];
    this.#due.clear();
    this.#isGathering = false;
    try {
      await this.#builds.drain((builds) => forward([], builds));
      const news = await pMap(due, (node) => this.#newsOf(node), { concurrency: 16 });
      for (const parts of inBatches(
        news.flatMap((it) => it?.parts ?? []),
        jsonBytes,
        reportRoom,
      ))
        await forward(parts, []);
      for (const it of news) it?.onSent();
    } catch (error) {
      for (const node of due) this.#due.add(node);
      throw error;
    }
  }

  async #newsOf(node: string): Promise<{ parts: NodePart[]; onSent(): void } | undefined> {
    const [heard, goneAt, joinedAt] = [this.#heard.get(node), this.#gone.get(node), Date.now()];
    if (goneAt) {
      const parts = [
        { node, reportedAt: goneAt, joinedAt, part: 0, parts: 0, counters: noProcesses(), placements: [] },
      ];
      return { parts, onSent: () => this.#gone.delete(node) };
    }
    if (!heard) return undefined;
    const { pass, at, told } = heard;
    const placements = await this.#join(pass.containers, this.#index.podsOn(node));
    const hash = sha256(JSON.stringify([placements, pass.counters.unreadable]));
    if (told?.hash === hash && at < told.at + inventoryRepeatMs) return undefined;
    const shares = inBatches(placements, jsonBytes, reportRoom - 2 * KiB).slice(0, mostNodeParts);
    const whole = { node, reportedAt: at, joinedAt, parts: shares.length || 1, counters: pass.counters };
    return {
      parts: (shares.length > 0 ? shares : [[]]).map((placements, part) => ({ ...whole, part, placements })),
      onSent: () => Object.assign(this.#heard.get(node) ?? {}, { told: { hash, at } }),
    };
  }
}

function buildsIn(pass: NodePass | undefined): Set<string> {
  return new Set(pass?.containers.flatMap(({ builds }) => builds));
}
