import type { Invoke } from "../../../clients/aws/lambda.ts";
import type { Clock } from "../../../clients/control/clock.ts";
import type { Log } from "../../../clients/logs/log.ts";
import type { Delivery, Outcome } from "../../../clients/nats/work-queue.ts";
import { batchOutcomes, dispatcherLog } from "../../../schemas/aws.ts";
import { messageOf } from "../../../schemas/errors.ts";
import { MiB } from "../../../schemas/limits.ts";

interface Pending {
  delivery: Delivery;
  settle(outcome: Outcome): void;
}

const maxDeliveries = 32;
/** As base64 this is still within the 6 MB that a synchronous invocation takes. */
const maxBytes = 4 * MiB;

/** Hands one function the deliveries that arrive together, in as few invocations as fit. */
export class Batcher {
  readonly #lambda: string;
  readonly #invoke: Invoke;
  readonly #retryDelays: readonly number[];
  readonly #clock: Clock;
  readonly #log: Log;
  #waiting: Pending[] = [];
  #bytes = 0;

  constructor(
    lambda: string,
    invoke: Invoke,
    retryDelays: readonly number[],
    { clock, log }: { clock: Clock; log: Log },
  ) {
    this.#lambda = lambda;
    this.#invoke = invoke;
    this.#retryDelays = retryDelays;
    this.#clock = clock;
    this.#log = log;
  }

  readonly handle = (delivery: Delivery): Promise<Outcome> =>
    new Promise((settle) => {
      // One message that crashes the function fails its whole batch. Tried again alone, it takes no other with it.
      if (delivery.attempt > 1) return void this.#send([{ delivery, settle }]);
      if (this.#waiting.length === maxDeliveries || this.#bytes + delivery.data.length > maxBytes) this.#flush();
      this.#bytes += delivery.data.length;
      if (this.#waiting.push({ delivery, settle }) === 1) void this.#clock.sleep(0).then(() => this.#flush());
    });

  #flush(): void {
    if (this.#waiting.length > 0) void this.#send(this.#waiting);
    [this.#waiting, this.#bytes] = [[], 0];
  }

  async #send(batch: Pending[]): Promise<void> {
    const outcomes = await this.#outcomesOf(batch.map(({ delivery }) => delivery)).catch((error: unknown) => {
      this.#log.warn({ function: this.#lambda, error: messageOf(error) }, "an invocation failed");
      return batch.map(({ delivery }): Outcome => {
        const afterMs = this.#retryDelays[delivery.attempt - 1];
        return afterMs === undefined ? { next: "dead-letter", error: messageOf(error) } : { next: "retry", afterMs };
      });
    });
    for (const [at, outcome] of outcomes.entries()) {
      if (outcome.next === "dead-letter")
        this.#log.error({ function: this.#lambda, error: outcome.error }, dispatcherLog.deadLetter);
      if (outcome.next === "retry") this.#log.warn({ function: this.#lambda }, dispatcherLog.retry);
      batch[at]?.settle(outcome);
    }
  }

  async #outcomesOf(deliveries: Delivery[]): Promise<Outcome[]> {
    const encoded = deliveries.map((delivery) => ({
      ...delivery,
      data: Buffer.from(delivery.data).toString("base64"),
    }));
    const reply = batchOutcomes.safeParse(await this.#invoke(this.#lambda, { hallpass: 1, deliveries: encoded })).data;
    if (reply?.outcomes.length !== deliveries.length)
      throw new Error("its reply does not have an outcome for each message");
    return reply.outcomes;
  }
}
