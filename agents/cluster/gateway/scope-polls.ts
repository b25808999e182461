import { pause } from "../../../clients/pause.ts";
import type { ScopeReply } from "../../../schemas/node-api.ts";
import type { Nodes } from "./nodes.ts";
import { Refused } from "./refusal.ts";
import type { ScopeIndex } from "./scope-index.ts";
import type { NodeIdentity } from "./tokens.ts";

/** A node that has reconnected may leave one behind. */
const mostPerNode = 4;

/** Answers a node's question about its scope, as soon as there is something new to say. */
export class ScopePolls {
  readonly #index: ScopeIndex;
  readonly #nodes: Nodes;
  readonly #signal: AbortSignal;
  /** What wakes each open poll, by its node. */
  readonly #open = new Map<string, Set<{ wake: AbortController }>>();

  constructor(index: ScopeIndex, nodes: Nodes, signal: AbortSignal) {
    this.#index = index;
    this.#nodes = nodes;
    this.#signal = signal;
    const wake = (node: string) => {
      for (const poll of this.#open.get(node) ?? []) poll.wake.abort();
    };
    index.on("change", wake);
    nodes.on("gone", wake);
    signal.addEventListener("abort", () => [...this.#open.keys()].forEach(wake));
  }

  async answer(node: NodeIdentity, since: string | undefined, waitMs: number): Promise<ScopeReply> {
    const polls = this.#open.get(node.name) ?? new Set();
    if (polls.size >= mostPerNode) throw new Refused(429, "this node has too many polls open", 5);
    const [poll, deadline] = [{ wake: new AbortController() }, performance.now() + waitMs];
    this.#open.set(node.name, polls.add(poll));
    try {
      for (; ; poll.wake = new AbortController()) {
        this.#nodes.confirm(node);
        const [scope, leftMs] = [this.#index.scopeOf(node.name), deadline - performance.now()];
        if (scope.revision !== since || leftMs <= 0 || this.#signal.aborted) return scope;
        await pause(leftMs, poll.wake.signal);
      }
    } finally {
      if (polls.delete(poll) && polls.size === 0) this.#open.delete(node.name);
    }
  }
}
