import { EventEmitter } from "node:events";
import type { Subscription } from "nats";
import { HallpassError } from "../../schemas/errors.ts";
import { records } from "../../schemas/nats/records.ts";
import { streams, subjects } from "../../schemas/nats/subjects.ts";
import { type RunnerPorts, runController } from "../control/controller.ts";
import { aborted } from "../control/signals.ts";
import type { Connection } from "./connection.ts";
import { StreamReader } from "./stream-reader.ts";

interface FeedListener {
  /** A value may come twice, or after a newer one. Nothing about it has been verified. */
  onValue(key: string, bytes: Uint8Array): void;
  /** The filters that were newly followed have all been read to their ends. */
  onRead(): void;
}

interface Followed {
  subscription: Subscription;
  /** The first sequence number not yet read. */
  cursor: number;
  hasRead: boolean;
  isDue: boolean;
}

const sweepEveryMs = 15_000;
/** A stream that is restored from a backup uses its sequence numbers again, so a cursor cannot be trusted for ever. */
const rewindEveryMs = 600_000;

/**
 * The catalog as a cluster reads it. Changes arrive by plain subscription. Stored values, and any change that was
 * missed, are fetched by direct reads.
 */
export class CatalogFeed extends EventEmitter<{ change: [] }> {
  readonly #connection: Connection;
  readonly #stored: StreamReader;
  readonly #listener: FeedListener;
  readonly #followed = new Map<string, Followed>();
  /** Which write of the key list the cursors belong to. Another may be in a new stream, numbered from 1 again. */
  #epoch: string | undefined;

  constructor(connection: Connection, listener: FeedListener) {
    super();
    this.#connection = connection;
    this.#stored = new StreamReader(connection, streams.catalog);
    this.#listener = listener;
  }

  async run(ports: RunnerPorts): Promise<void> {
    const { clock, signal } = ports;
    let [sweptAt, rewoundAt] = [clock.monotonic(), clock.monotonic()];
    const reconcile = async () => {
      const now = clock.monotonic();
      if (now >= rewoundAt + rewindEveryMs) [this.#epoch, rewoundAt] = [undefined, now];
      if (now >= sweptAt + sweepEveryMs) {
        for (const followed of this.#followed.values()) followed.isDue = true;
        sweptAt = now;
      }
      await this.#readDue();
      return { requeueAfterMs: sweptAt + sweepEveryMs - clock.monotonic() };
    };
    this.#connection.on("reconnect", this.rewind);
    // This also ends a read that is under way, which would otherwise hold up the stop.
    void aborted(signal).then(() => this.follow([]));
    const warning = "cannot read the catalog, and will try again";
    await runController({ name: "catalog", watches: [this], warning, reconcile }, ports);
    this.#connection.off("reconnect", this.rewind);
  }

  /** Follows these keys and wildcards, and no others. New ones are read in the order given. */
  follow(filters: Iterable<string>): void {
    const wanted = new Set(filters);
    for (const [filter, { subscription }] of this.#followed) {
      if (wanted.has(filter)) continue;
      subscription.unsubscribe();
      this.#followed.delete(filter);
    }
    for (const filter of wanted) if (!this.#followed.has(filter)) this.#add(filter);
  }

  /** The filters whose stored values have all been delivered. */
  readSoFar(): Set<string> {
    return new Set([...this.#followed].filter(([, { hasRead }]) => hasRead).map(([filter]) => filter));
  }

  /** Delivers every value again. */
  readonly rewind = (): void => {
    this.#epoch = undefined;
    this.emit("change");
  };

  #add(filter: string): void {
    const prefix = subjects.catalogUpdates("");
    const subscription = this.#connection.nats.subscribe(subjects.catalogUpdates(filter), {
      callback: (error, message) => {
        if (!error) this.#deliver(message.subject.slice(prefix.length), message.data);
      },
    });
    this.#followed.set(filter, { subscription, cursor: 1, hasRead: false, isDue: true });
    this.emit("change");
  }

  async #readDue(): Promise<void> {
    const keyList = await this.#stored.last(subjects.catalogStore(records.keyList.key()));
    if (!keyList) throw new HallpassError("unavailable", "the catalog is empty: is a worker running?");
    const epoch = `${keyList.sequence} ${keyList.stamp}`;
    if (epoch !== this.#epoch) {
      for (const followed of this.#followed.values()) Object.assign(followed, { cursor: 1, isDue: true });
      this.#epoch = epoch;
    }
    for (const [filter, followed] of this.#followed) if (followed.isDue) await this.#readToEnd(filter, followed);

    const fresh = [...this.#followed.values()].filter(({ hasRead }) => !hasRead);
    for (const followed of fresh) followed.hasRead = true;
    if (fresh.length > 0) this.#listener.onRead();
  }

  async #readToEnd(filter: string, followed: Followed): Promise<void> {
    const prefix = subjects.catalogStore("");
    for await (const { subject, sequence, data } of this.#stored.read(prefix + filter, followed.cursor)) {
      if (this.#followed.get(filter) !== followed) return;
      followed.cursor = sequence + 1;
      this.#deliver(subject.slice(prefix.length), data);
    }
    followed.isDue = false;
  }

  /** A deleted key leaves an empty marker. It is unsigned, so it says nothing. */
  #deliver(key: string, data: Uint8Array): void {
    if (data.length > 0) this.#listener.onValue(key, data);
  }
}
