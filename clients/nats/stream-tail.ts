import { codeOf } from "../../schemas/errors.ts";
import { systemClock } from "../control/clock.ts";
import type { Connection } from "./connection.ts";
import { type StoredMessage, StreamReader } from "./stream-reader.ts";

interface TailOptions {
  stream: string;
  filter: string;
  /** Without it, the tail starts after the newest message. */
  since?: Date;
  signal?: AbortSignal;
}

/** A message is heard a moment before a lagging replica can serve it, so the tail also looks without being woken. */
const lookEveryMs = 1000;

/** A stream's messages in order, and then each new one. What it hears on the subject only tells it to read on. */
export class StreamTail {
  readonly #connection: Connection;
  readonly #reader: StreamReader;
  readonly #options: TailOptions;
  #cursor = 1;
  /** In nanoseconds. Everything stored before this has been dealt with. */
  #reached = 0n;
  #mustSeek = false;
  #news = new AbortController();

  private constructor(connection: Connection, options: TailOptions) {
    this.#connection = connection;
    this.#reader = new StreamReader(connection, options.stream);
    this.#options = options;
  }

  static async open(connection: Connection, options: TailOptions): Promise<StreamTail> {
    const tail = new StreamTail(connection, options);
    const last = await tail.#reader.last(options.filter);
    if (options.since) [tail.#reached, tail.#mustSeek] = [BigInt(options.since.getTime()) * 1_000_000n, true];
    else if (last) tail.#pass(last);
    return tail;
  }

  /** It may be called again, and goes on from where it was. */
  async *messages(follow: boolean): AsyncGenerator<StoredMessage> {
    const { filter, signal } = this.#options;
    if (follow) this.#listen();
    while (!signal?.aborted) {
      this.#news = new AbortController();
      try {
        if (this.#mustSeek) await this.#seek();
        for await (const message of this.#reader.read(filter, this.#cursor)) {
          if (signal?.aborted) return;
          this.#pass(message);
          yield message;
        }
      } catch (error) {
        if (!follow || codeOf(error) !== "unavailable") throw error;
        this.#mustSeek = true;
      }
      if (!follow) return;
      await systemClock.sleep(lookEveryMs, this.#news.signal);
    }
  }

  #listen(): void {
    const wake = () => this.#news.abort();
    this.#options.signal?.addEventListener("abort", wake);
    this.#connection.nats.subscribe(this.#options.filter, { callback: wake });
    this.#connection.on("reconnect", () => {
      this.#mustSeek = true;
      wake();
    });
  }

  #pass(message: StoredMessage): void {
    [this.#cursor, this.#reached] = [message.sequence + 1, nanosOf(message) + 1n];
  }

  /** Finds its place by time, since a stream that was lost or restored numbers its messages afresh. */
  async #seek(): Promise<void> {
    const { filter } = this.#options;
    this.#mustSeek = false;
    let [low, high] = [1, ((await this.#reader.last(filter))?.sequence ?? 0) + 1];
    while (low < high) {
      const middle = Math.floor((low + high) / 2);
      const message = await this.#reader.next(filter, middle);
      if (message && nanosOf(message) < this.#reached) low = message.sequence + 1;
      else high = middle;
    }
    this.#cursor = low;
  }
}

function nanosOf({ stamp }: StoredMessage): bigint {
  const [, fraction = ""] = /\.(\d+)/.exec(stamp) ?? [];
  return BigInt(Math.floor(Date.parse(stamp) / 1000)) * 1_000_000_000n + BigInt(fraction.padEnd(9, "0"));
}

/** What a stream has stored from a time on, in order and to its end. */
export async function* storedSince(
  connection: Connection,
  stream: string,
  filter: string,
  since: number,
): AsyncIterable<StoredMessage> {
  yield* (await StreamTail.open(connection, { stream, filter, since: new Date(since) })).messages(false);
}
