import { ErrorCode, NatsError } from "nats";
import { HallpassError, natsSilenceAdvice } from "../../schemas/errors.ts";
import { directRead } from "../../schemas/nats/subjects.ts";
import type { Connection } from "./connection.ts";

export interface StoredMessage {
  subject: string;
  sequence: number;
  /** When the stream took it, to the nanosecond, as the server writes it. */
  stamp: string;
  data: Uint8Array;
  header(name: string): string;
}

const maxInFlight = 32;

/** Reads a stream by direct gets. They need no consumer, whose deliveries a client could aim at any subject. */
export class StreamReader {
  readonly #connection: Connection;
  readonly #stream: string;

  constructor(connection: Connection, stream: string) {
    this.#connection = connection;
    this.#stream = stream;
  }

  /** The first message on a subject or wildcard, from a sequence number on. */
  next(filter: string, seq: number): Promise<StoredMessage | undefined> {
    return this.#get({ seq, next_by_subj: filter });
  }

  last(filter: string): Promise<StoredMessage | undefined> {
    return this.#get({ last_by_subj: filter });
  }

  /** In order, to the end. Where the matches lie close together, it asks for several at once. */
  async *read(filter: string, from = 1): AsyncIterable<StoredMessage> {
    for (let [cursor, width] = [from, 1]; ; ) {
      const replies = await Promise.all(Array.from({ length: width }, (_, ahead) => this.next(filter, cursor + ahead)));
      let found = 0;
      for (const message of replies) {
        if (!message) return;
        if (message.sequence < cursor) continue;
        cursor = message.sequence + 1;
        found++;
        yield message;
      }
      if (found === 0) throw new HallpassError("unavailable", `a reply is not from ${this.#stream}`);
      width = Math.min(maxInFlight, found === width ? width * 2 : found);
    }
  }

  async #get(query: object): Promise<StoredMessage | undefined> {
    if (!this.#connection.isUp) throw this.#unanswered(new Error("the connection is down"));
    const { headers, data } = await this.#connection.requester
      .ask(directRead(this.#stream), JSON.stringify(query), 5000)
      .catch((cause: unknown) => {
        throw this.#unanswered(cause);
      });
    if (headers?.code === 503) throw this.#unanswered(new NatsError("no responders", ErrorCode.NoResponders));
    if (headers?.code === 404) return undefined;
    const sequence = Number(headers?.get("Nats-Sequence"));
    if (!headers || headers.hasError || !(sequence > 0)) {
      throw new HallpassError("unavailable", `cannot read ${this.#stream}: ${headers?.description}`);
    }
    const header = (name: string) => headers.get(name);
    return { subject: header("Nats-Subject"), sequence, stamp: header("Nats-Time-Stamp"), data, header };
  }

  #unanswered(cause: unknown): HallpassError {
    const advice = `Check that a worker has run, and that this credential may read it. ${natsSilenceAdvice}`;
    return new HallpassError("unavailable", `NATS did not answer for ${this.#stream}. ${advice}`, { cause });
  }
}
