import { AckPolicy, type ConsumerMessages, headers, type JsMsg, nanos } from "nats";
import { subjects } from "../../schemas/nats/subjects.ts";
import { deadLetterHeaders } from "../../schemas/nats/work.ts";
import { apiErrorCode, apiErrors } from "./api-errors.ts";
import { publish } from "./bus.ts";
import type { Connection } from "./connection.ts";

export interface Delivery {
  subject: string;
  data: Uint8Array;
  /** When the stream took it. */
  storedAt: number;
  /** From 1. */
  attempt: number;
  /** How many newer messages wait behind it. */
  waiting: number;
}

export type Outcome = { next: "done" } | { next: "retry"; afterMs: number } | { next: "dead-letter"; error: string };

interface Consumer {
  /** The durable's name. All workers that give the same one share its messages. */
  name: string;
  stream: string;
  subject: string;
  concurrency: number;
  handle(delivery: Delivery): Promise<Outcome>;
}

const ackWaitMs = 15_000;

/** Handles messages until the signal aborts or the connection is renewed, and then finishes those in hand. */
export async function consumeWork(connection: Connection, consumer: Consumer, signal: AbortSignal): Promise<void> {
  const messages = await pull(connection, consumer);
  // After a reconnection the server may have lost the consumer, or the whole stream. The caller sets both up again.
  const stop = () => messages.stop();
  connection.on("reconnect", stop);
  signal.addEventListener("abort", stop);
  if (signal.aborted) stop();

  const inHand = new Set<Promise<void>>();
  try {
    for await (const message of messages) {
      if (signal.aborted) {
        message.nak();
        continue;
      }
      const work = settle(connection, consumer, message).finally(() => inHand.delete(work));
      inHand.add(work);
      if (inHand.size >= consumer.concurrency) await Promise.race(inHand);
    }
  } finally {
    connection.off("reconnect", stop);
    signal.removeEventListener("abort", stop);
    await Promise.all(inHand);
  }
}

async function pull({ nats }: Connection, { name, stream, subject, concurrency }: Consumer): Promise<ConsumerMessages> {
  const manager = await nats.jetstreamManager({ checkAPI: false });
  const settings = {
    durable_name: name,
    filter_subject: subject,
    ack_policy: AckPolicy.Explicit,
    ack_wait: nanos(ackWaitMs),
    // A message that waits for its retry counts as pending. One source's outage must not use up the allowance.
    max_ack_pending: 1_000_000,
  };
  // From NATS 2.10, adding a consumer does not change one that has other settings, such as an earlier release's.
  await manager.consumers.add(stream, settings).catch((error: unknown) => {
    if (apiErrorCode(error) !== apiErrors.consumerDiffers) throw error;
    return manager.consumers.update(stream, name, settings);
  });
  const durable = await nats.jetstream().consumers.get(stream, name);
  return durable.consume({ max_messages: Math.max(concurrency, 2), expires: 10_000, abort_on_missing_resource: true });
}

async function settle(connection: Connection, consumer: Consumer, message: JsMsg): Promise<void> {
  const { subject, data, info } = message;
  const keepAlive = setInterval(() => connection.nats.isClosed() || message.working(), ackWaitMs / 3);
  try {
    if (!isUnder(consumer.subject, subject)) return await sendBack(connection, message);
    const storedAt = Math.floor(info.timestampNanos / 1e6);
    const outcome = await consumer.handle({
      subject,
      data,
      storedAt,
      attempt: info.redeliveryCount,
      waiting: info.pending,
    });
    if (outcome.next === "dead-letter") await bury(connection, consumer.name, message, outcome.error);
    if (outcome.next === "retry") message.nak(outcome.afterMs);
    else message.ack();
  } catch {
    // NATS did not take the outcome. The message is still unacknowledged, so it will come again.
  } finally {
    clearInterval(keepAlive);
  }
}

export function isUnder(filter: string, subject: string): boolean {
  const [wanted, tokens] = [filter.split("."), subject.split(".")];
  const fits = wanted.at(-1) === ">" ? tokens.length >= wanted.length : tokens.length === wanted.length;
  return fits && wanted.every((token, at) => token === tokens[at] || token === "*" || token === ">");
}

/**
 * A retry goes by sequence number, on which replicas can disagree if one has crashed under an old NATS. It then
 * brings another consumer's message, which an acknowledgement alone would delete.
 */
async function sendBack(connection: Connection, message: JsMsg): Promise<void> {
  await publish(connection.nats.jetstream(), message.subject, message.data);
  message.ack();
}

async function bury({ nats }: Connection, name: string, { subject, data, info }: JsMsg, error: string): Promise<void> {
  const notes = headers();
  notes.set(deadLetterHeaders.version, "1");
  notes.set(deadLetterHeaders.subject, subject);
  notes.set(deadLetterHeaders.attempts, String(info.redeliveryCount));
  notes.set(deadLetterHeaders.error, encodeURIComponent(Buffer.from(error).toString("utf8", 0, 1000)));
  const room = (nats.info?.max_payload ?? data.length) - 8192;
  await publish(nats.jetstream(), subjects.deadLetters(name), data.subarray(0, room), {
    headers: notes,
    msgID: `${name}-${info.streamSequence}-${info.timestampNanos}`,
  });
}
