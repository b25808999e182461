import type { JetStreamClient, JetStreamPublishOptions } from "nats";
import { HallpassError } from "../../schemas/errors.ts";
import { backoffMs, pause } from "../pause.ts";
import type { Connection } from "./connection.ts";
import { apiErrorCode, apiErrors } from "./streams.ts";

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
): Promise<void> {
  const deadline = performance.now() + inFlightTimeoutMs;
  for (let refusals = 0; ; refusals++) {
    try {
      await jetStream.publish(subject, data, options);
      return;
    } catch (error) {
      const code = apiErrorCode(error);
      if (code !== apiErrors.sameIdInFlight && code !== apiErrors.sameKeyInFlight) throw error;
      if (performance.now() > deadline)
        throw new HallpassError("unavailable", `NATS is still storing an earlier write to ${subject}`, {
          cause: error,
        });
      // Replication mostly takes a few milliseconds.
      await pause(backoffMs(refusals) / 20);
    }
  }
}
