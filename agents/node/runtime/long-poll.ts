import type * as z from "zod";
import type { Controller, Schedule } from "../../../clients/control/controller.ts";
import type { GatewayPorts } from "./gateway.ts";

const waitSeconds = 30;
export const maxPollMs = waitSeconds * 1000;

interface LongPoll<Reply> extends Pick<Schedule, "name" | "warning"> {
  route: string;
  reply: z.ZodType<Reply>;
  /** However quickly a gateway answers, it is not asked more often. */
  minIntervalMs: number;
  /** More fields for the request that is about to be sent. `isSynced` if the gateway may hold its answer. */
  onRequest?(isSynced: boolean): object;
  /** Called for each new revision. `isFirst` at the start, and after each loss. */
  apply(reply: Reply, isFirst: boolean): Promise<void> | void;
  /** Called after each reply, while the poll's connection is free. */
  onIdle?(): Promise<void> | undefined;
  /** The last reply no longer holds. The agent's own stop is no loss. */
  onLoss(): void;
}

/** Follows something that the gateway tells this node. */
export function longPoll<Reply extends { revision: string }>(
  { gateway, clock, signal }: GatewayPorts,
  { name, warning, route, minIntervalMs, ...poll }: LongPoll<Reply>,
): Controller {
  let since: string | undefined;
  async function reconcile() {
    const startedAt = clock.monotonic();
    try {
      const request = { since, waitSeconds, ...poll.onRequest?.(Boolean(since)) };
      const reply = await gateway.post(route, request, poll.reply, since ? maxPollMs : 0);
      signal.throwIfAborted();
      if (reply.revision !== since) await poll.apply(reply, since === undefined);
      since = reply.revision;
      await poll.onIdle?.();
    } catch (error) {
      since = undefined;
      if (!signal.aborted) poll.onLoss();
      throw error;
    }
    return { requeueAfterMs: Math.max(0, startedAt + minIntervalMs - clock.monotonic()) };
  }
  return { name, warning, minDelayMs: minIntervalMs / 2, maxDelayMs: 30_000, reconcile };
}
