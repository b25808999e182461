import type { JetStreamClient, JetStreamPublishOptions } from "nats";
import { HallpassError } from "../../schemas/errors.ts";
import { type Clock, systemClock } from "../control/clock.ts";
import { retry } from "../control/retry.ts";
import { apiErrorCode, apiErrors } from "./api-errors.ts";
import type { Connection } from "./connection.ts";

export interface Bus {
  /** Returns once a stream has stored the message. Of messages with one `id`, a stream keeps only the first for a while. */
  publish(subject: string, data: Uint8Array, id?: string): Promise<void>;
}

export function jetStreamBus({ nats }: Connection): Bus {
  const jetStream = nats.jetstream();
  return { publish: (subject, data, id) => publish(jetStream, subject, data, { msgID: id }) };
}

const inFlightTimeoutMs = 10_000;

/**
 * From NATS 2.11, a cluster turns a message away while one with the same id, or another write to the same key, is being
 * replicated. That one may yet be lost, so this sends the message again until the answer is final.
 */
export async function publish(
  jetStream: Pick<JetStreamClient, "publish">,
  subject: string,
  data: Uint8Array,
  options?: Partial<JetStreamPublishOptions>,
  clock: Clock = systemClock,
): Promise<void> {
  const deadline = clock.monotonic() + inFlightTimeoutMs;
  const shouldRetry = (error: unknown) => isInFlight(error) && clock.monotonic() <= deadline;
  // Replication mostly takes a few milliseconds.
  const retries = { clock, minDelayMs: 5, maxDelayMs: 250, shouldRetry };
  await retry(() => jetStream.publish(subject, data, options), retries).catch((cause: unknown) => {
    if (!isInFlight(cause)) throw cause;
    throw new HallpassError("unavailable", `NATS is still storing an earlier write to ${subject}`, { cause });
  });
}

function isInFlight(error: unknown): boolean {
  return apiErrorCode(error) === apiErrors.sameIdInFlight || apiErrorCode(error) === apiErrors.sameKeyInFlight;
}
