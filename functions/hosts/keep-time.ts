import { pause } from "../../clients/pause.ts";
import { messageOf } from "../../schemas/errors.ts";
import { records } from "../../schemas/records.ts";
import type { Clients, PipelineFunction } from "../function.ts";
import { readRecord } from "../records.ts";
import { sendTick } from "../triggers.ts";

const mostStaggerMs = 1000;

/** Sends a scheduled function its tick in each period, unless another worker has, until the signal aborts. */
export async function keepTime(fn: PipelineFunction, clients: Clients, signal: AbortSignal): Promise<void> {
  const everyMs = clients.config.reconcileEvery;
  for (;;) {
    const dueAt = (Math.floor(clients.now() / everyMs) + 1) * everyMs;
    // Staggered, so that the workers who come later mostly find the claim made.
    await pause(dueAt - clients.now() + Math.random() * Math.min(everyMs / 10, mostStaggerMs), signal);
    if (signal.aborted) return;
    await tickOnce(fn, dueAt, clients).catch((error: unknown) => {
      clients.log.warn({ function: fn.name, error: messageOf(error) }, "missed a scheduled run");
    });
  }
}

/**
 * A shared `Nats-Msg-Id` would be simpler. But a replica that crashes under an old NATS miscounts each message that
 * its queue has turned away, and then the consumers that it leads stall.
 */
export async function tickOnce({ name, on }: PipelineFunction, dueAt: number, clients: Clients): Promise<void> {
  // A claim that went unanswered may have been stored, and one tick too many does no harm.
  if (await claim(name, dueAt, clients).catch(() => true)) await sendTick(on.subject, clients.bus);
}

/** A worker that dies with a claim in hand costs that period's run, or less if it starts again, since it then sends a tick. */
async function claim(name: string, dueAt: number, clients: Clients): Promise<boolean> {
  const { value, write } = await readRecord(records.claimedTick, { name }, clients);
  // A later claim does not count, or one worker's fast clock would silence the others.
  return value?.dueAt !== dueAt && write({ dueAt });
}
