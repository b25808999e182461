import { hostname } from "node:os";
import { isDeepStrictEqual } from "node:util";
import { Rerunner } from "../../../../clients/rerunner.ts";
import { inBatches, jsonBytes } from "../../../../rules/collect.ts";
import { mergeGroups } from "../../../../rules/status/tracing.ts";
import { messageOf } from "../../../../schemas/errors.ts";
import { longestWaitSeconds } from "../../../../schemas/node-api.ts";
import { type NodeTracing, tracingRecords, tracingRepeatMs } from "../../../../schemas/tracing-status.ts";
import type { AgentContext } from "../../context.ts";
import { reportRoom } from "../../reports/sender.ts";
import type { Nodes } from "../nodes.ts";

const gatherMs = 250;

/** Tells the pipeline how the nodes that ask this replica stand with their policies. */
export class Standings {
  readonly #context: Pick<AgentContext, "config" | "send">;
  readonly #reporter: Rerunner;
  readonly #heard = new Map<string, { standing: NodeTracing; at: number }>();
  #isGathering = false;

  constructor(nodes: Nodes, context: Pick<AgentContext, "config" | "send" | "log" | "signal">) {
    const onError = (error: unknown) =>
      context.log.warn({ error: messageOf(error) }, "cannot report on tracing, and will try again");
    this.#context = context;
    this.#reporter = new Rerunner(() => this.#report(), onError, context.signal);
    nodes.on("gone", (node) => this.#heard.delete(node) && this.#soon());
  }

  note(node: string, standing: NodeTracing): void {
    if (!isDeepStrictEqual(standing, this.#heard.get(node)?.standing)) this.#soon();
    this.#heard.set(node, { standing, at: Date.now() });
  }

  #soon(): void {
    if (!this.#isGathering) this.#reporter.requestIn(gatherMs);
    this.#isGathering = true;
  }

  async #report(): Promise<void> {
    const [{ config, send }, madeAt] = [this.#context, Date.now()];
    this.#isGathering = false;
    for (const [node, { at }] of this.#heard) if (madeAt - at > 2 * longestWaitSeconds * 1000) this.#heard.delete(node);
    if (this.#heard.size > 0) this.#reporter.requestIn(tracingRepeatMs);
    const all = mergeGroups(
      [...this.#heard].map(([node, { standing }]) => ({ ...standing, nodeCount: 1, nodes: [node] })),
    );
    const [groups = []] = inBatches(all, jsonBytes, reportRoom);
    await send?.("tracing", tracingRecords.report, {
      cluster: config.cluster,
      gateway: hostname().slice(-64),
      madeAt,
      groups,
    });
  }
}
