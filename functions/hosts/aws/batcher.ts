import type { Invoke } from "../../../clients/aws/lambda.ts";
import type { Clock } from "../../../clients/control/clock.ts";
import type { Log } from "../../../clients/logs/log.ts";
import type { Delivery, Outcome } from "../../../clients/nats/work-queue.ts";
import { batchOutcomes, dispatcherLog } from "../../../schemas/config/aws.ts";
import { messageOf } from "../../../schemas/errors.ts";
import { MiB } from "../../../schemas/limits.ts";

interface Pending {
  delivery: Delivery;
  settle(outcome: Outcome): void;
}

interface Ports {
  invoke: Invoke;
  clock: Clock;
  log: Log;
}

const maxDeliveries = 32;
/** As base64 this is still within the 6 MB that a synchronous invocation takes. */
const maxBytes = 4 * MiB;

/** Hands one function the deliveries that arrive together, in as few invocations as fit. */
export function batcher(lambda: string, retryDelays: readonly number[], { invoke, clock, log }: Ports) {
  let waiting: Pending[] = [];
  let bytes = 0;

  function flush(): void {
    if (waiting.length > 0) void send(waiting);
    [waiting, bytes] = [[], 0];
  }

  async function send(batch: Pending[]): Promise<void> {
    const outcomes = await outcomesOf(batch).catch((error: unknown) => {
      log.warn({ function: lambda, error: messageOf(error) }, "an invocation failed");
      return batch.map(({ delivery }): Outcome => {
        const afterMs = retryDelays[delivery.attempt - 1];
        return afterMs === undefined ? { next: "dead-letter", error: messageOf(error) } : { next: "retry", afterMs };
      });
    });
    for (const [at, outcome] of outcomes.entries()) {
      if (outcome.next === "dead-letter")
        log.error({ function: lambda, error: outcome.error }, dispatcherLog.deadLetter);
      if (outcome.next === "retry") log.warn({ function: lambda }, dispatcherLog.retry);
      batch[at]?.settle(outcome);
    }
  }

  async function outcomesOf(batch: Pending[]): Promise<Outcome[]> {
    const deliveries = batch.map(({ delivery }) => ({
      ...delivery,
      data: Buffer.from(delivery.data).toString("base64"),
    }));
    const reply = batchOutcomes.safeParse(await invoke(lambda, { hallpass: 1, deliveries })).data;
    if (reply?.outcomes.length !== batch.length) throw new Error("its reply does not have an outcome for each message");
    return reply.outcomes;
  }

  return (delivery: Delivery): Promise<Outcome> =>
    new Promise((settle) => {
      // One message that crashes the function fails its whole batch. Tried again alone, it takes no other with it.
      if (delivery.attempt > 1) return void send([{ delivery, settle }]);
      if (waiting.length === maxDeliveries || bytes + delivery.data.length > maxBytes) flush();
      bytes += delivery.data.length;
      if (waiting.push({ delivery, settle }) === 1) void clock.sleep(0).then(flush);
    });
}
