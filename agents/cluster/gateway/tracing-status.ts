import { EventEmitter } from "node:events";
import { hostname } from "node:os";
import { isDeepStrictEqual } from "node:util";
import type { Clock } from "../../../clients/control/clock.ts";
import { inBatches, jsonBytes } from "../../../rules/collections/lists.ts";
import { mergeGroups } from "../../../rules/status/tracing.ts";
import { maxWaitSeconds } from "../../../schemas/messages/node-api.ts";
import { type NodeTracing, type TracingGroup, tracingRepeatMs } from "../../../schemas/records/tracing-status.ts";
import { maxReportBytes, type Reporter } from "../runtime/sender.ts";
import type { Nodes } from "./nodes.ts";

/** Tells the pipeline how the nodes that ask this replica stand with their policies. */
export function tracingReporter({ tracingStatuses }: { tracingStatuses: TracingStatuses }): Reporter<"tracing"> {
  return {
    name: "tracing",
    kind: "tracing",
    watches: [tracingStatuses],
    debounceMs: 250,
    resyncMs: tracingRepeatMs,
    warning: "cannot report on tracing, and will try again",
    collect(now) {
      if (!tracingStatuses.wasEverSet) return [];
      const [groups = []] = inBatches(mergeGroups(tracingStatuses.recent(now)), jsonBytes, maxReportBytes);
      const gateway = hostname().slice(-64);
      // That it has no nodes left is said only once.
      return [{ key: "all", beat: groups.length > 0 ? now : 0, messages: (madeAt) => [{ gateway, madeAt, groups }] }];
    },
  };
}

/** What each node last said as it asked for its policies. */
export class TracingStatuses extends EventEmitter<{ change: [] }> {
  wasEverSet = false;
  readonly #clock: Clock;
  readonly #byNode = new Map<string, { status: NodeTracing; at: number }>();

  constructor(nodes: Nodes, clock: Clock) {
    super();
    this.#clock = clock;
    nodes.on("gone", (node) => this.#byNode.delete(node) && this.emit("change"));
  }

  set(node: string, status: NodeTracing): void {
    if (!isDeepStrictEqual(status, this.#byNode.get(node)?.status)) this.emit("change");
    this.#byNode.set(node, { status, at: this.#clock.now() });
    this.wasEverSet = true;
  }

  /** It forgets the nodes that have stopped asking. */
  recent(now: number): TracingGroup[] {
    for (const [node, { at }] of this.#byNode) if (now - at > 2 * maxWaitSeconds * 1000) this.#byNode.delete(node);
    return [...this.#byNode].map(([node, { status }]) => ({ ...status, nodeCount: 1, nodes: [node] }));
  }
}
