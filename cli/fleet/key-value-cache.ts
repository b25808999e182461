import type { Connection } from "../../clients/nats/connection.ts";
import { StreamReader } from "../../clients/nats/stream-reader.ts";
import type { Signed } from "../../rules/catalog/envelope.ts";
import type { TrustMaterial } from "../../rules/catalog/keys.ts";
import { tryVerifyRecord } from "../../rules/catalog/verify-record.ts";
import type { RecordType } from "../../schemas/nats/records.ts";
import { streams, subjects } from "../../schemas/nats/subjects.ts";

/** The verified records of one type. Each `catchUp` fetches only what is new. */
export class KeyValueCache<T> {
  readonly #values = new Map<string, Signed<T>>();
  /** Whether it has ever read to the end. */
  hasCaughtUp = false;
  readonly #reader: StreamReader;
  readonly #type: RecordType<T>;
  readonly #trust: TrustMaterial;
  readonly #filter: string;
  #cursor = 1;

  constructor(connection: Connection, type: RecordType<T>, trust: TrustMaterial, scope?: string) {
    this.#reader = new StreamReader(connection, streams[type.store]);
    this.#type = type;
    this.#trust = trust;
    this.#filter = subjects[`${type.store}Store`](type.filter(scope));
  }

  /** `deadline` is by `performance.now`. */
  async catchUp(deadline = Number.POSITIVE_INFINITY): Promise<Signed<T>[]> {
    for await (const { subject, sequence, data } of this.#reader.read(this.#filter, this.#cursor)) {
      const key = subject.split(".").slice(2).join(".");
      const record = tryVerifyRecord(this.#type, { key, bytes: data }, this.#trust);
      if (record) this.#values.set(key, record);
      else this.#values.delete(key);
      this.#cursor = sequence + 1;
      if (performance.now() > deadline) return [...this.#values.values()];
    }
    this.hasCaughtUp = true;
    return [...this.#values.values()];
  }
}
