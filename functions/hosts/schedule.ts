import type { Clock } from "../../clients/control/clock.ts";
import { runController } from "../../clients/control/controller.ts";
import { records } from "../../schemas/nats/records.ts";
import type { Clients, PipelineFunction } from "../runtime/function.ts";
import { readRecord } from "../runtime/records.ts";
import { sendTick } from "../runtime/triggers.ts";

const maxJitterMs = 1000;

/** Sends a scheduled function its tick in each period, unless another worker has, until the signal aborts. */
export function runSchedule(fn: PipelineFunction, clients: Clients, clock: Clock, signal: AbortSignal): Promise<void> {
  const everyMs = clients.config.reconcileEvery;
  async function reconcile(now: number): Promise<void> {
    const dueAt = (Math.floor(now / everyMs) + 1) * everyMs;
    // Staggered, so that the workers who come later mostly find the claim made.
    await clock.sleep(dueAt - now + Math.random() * Math.min(everyMs / 10, maxJitterMs), signal);
    if (signal.aborted) return;
    // A claim that went unanswered may have been stored, and one tick too many does no harm.
    if (await claim(fn.name, dueAt, clients).catch(() => true)) await sendTick(fn.on.subject, clients.bus);
  }
  // Each run waits for its own period, so none needs a delay before it.
  const controller = { name: fn.name, resyncMs: 0, maxDelayMs: 0, warning: "missed a scheduled run", reconcile };
  return runController(controller, { clock, log: clients.log, signal });
}

/**
 * A worker that dies with a claim in hand costs that period's run, or less if it starts again, since it then sends a tick.
 *
 * A shared `Nats-Msg-Id` would be simpler. But a replica that crashes under an old NATS miscounts each message that
 * its queue has turned away, and then the consumers that it leads stall.
 */
async function claim(name: string, dueAt: number, clients: Clients): Promise<boolean> {
  const { value, write } = await readRecord(records.claimedTick, { name }, clients);
  // A later claim does not count, or one worker's fast clock would silence the others.
  return value?.dueAt !== dueAt && write({ dueAt });
}
