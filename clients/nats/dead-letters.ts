import { HallpassError } from "../../schemas/errors.ts";
import { streams, subjects } from "../../schemas/nats/subjects.ts";
import { deadLetterHeaders, formDecode } from "../../schemas/nats/work.ts";
import { publish } from "./bus.ts";
import type { Connection } from "./connection.ts";
import { StreamReader } from "./stream-reader.ts";
import { isUnder } from "./work-queue.ts";

export interface DeadLetter {
  id: number;
  function: string;
  time: string;
  subject: string;
  attempts: number;
  error: string;
  data: Uint8Array;
}

/** Oldest first. */
export async function* readDeadLetters(connection: Connection): AsyncIterable<DeadLetter> {
  const reader = new StreamReader(connection, streams.deadLetters);
  for await (const { sequence, subject, stamp, data, header } of reader.read(subjects.deadLetters("*"))) {
    yield {
      id: sequence,
      function: subject.slice(subjects.deadLetters("").length),
      time: new Date(stamp).toISOString(),
      subject: header(deadLetterHeaders.subject),
      attempts: Number(header(deadLetterHeaders.attempts)),
      error: formDecode(header(deadLetterHeaders.error)),
      data,
    };
  }
}

/** Queues the message again, and only then deletes the letter. `queues` are the filters of the subjects that it may go to. */
export async function replayDeadLetter({ nats }: Connection, letter: DeadLetter, queues: string[]): Promise<void> {
  const { id, subject, data } = letter;
  if (/\s/.test(subject) || !queues.some((filter) => isUnder(filter, subject))) {
    throw new HallpassError("invalid", `Dead letter ${id} did not come from a queue of ours, and is not replayed.`);
  }
  await publish(nats.jetstream(), subject, data);
  await (await nats.jetstreamManager({ checkAPI: false })).streams.deleteMessage(streams.deadLetters, id, false);
}
