import { catalogBucket, streams, subjects } from "../../schemas/subjects.ts";
import type { Connection } from "./connection.ts";
import { apiErrorCode, apiErrors } from "./streams.ts";

export interface StoredValue {
  /** Absent for a key that has none. */
  bytes?: Uint8Array;
  /** 0 for a key that was never written. */
  revision: number;
}

/** The catalog as the pipeline reads and writes it. */
export interface CatalogStore {
  get(key: string): Promise<StoredValue>;
  /** Writes only if the key is still at `revision`, and tells whether it was. */
  put(key: string, bytes: Uint8Array, revision: number): Promise<boolean>;
  values(): AsyncIterable<{ key: string; bytes: Uint8Array; revision: number }>;
  /** Deletes a value without trace, unless it has been written again since `revision`. */
  forget(key: string, revision: number): Promise<void>;
}

export async function jetStreamCatalog({ nats }: Connection): Promise<CatalogStore> {
  const jetStream = nats.jetstream();
  const manager = await nats.jetstreamManager({ checkAPI: false });
  const bucket = await jetStream.views.kv(catalogBucket, { bindOnly: true });
  return {
    // This asks the stream's leader. A direct read could come from a replica that lags.
    async get(key) {
      try {
        const { data, seq } = await manager.streams.getMessage(streams.catalog, {
          last_by_subj: subjects.catalogStore(key),
        });
        return { bytes: data.length > 0 ? data : undefined, revision: seq };
      } catch (error) {
        if (apiErrorCode(error) === apiErrors.noMessage) return { revision: 0 };
        throw error;
      }
    },
    async put(key, bytes, revision) {
      try {
        await jetStream.publish(subjects.catalogStore(key), bytes, { expect: { lastSubjectSequence: revision } });
        return true;
      } catch (error) {
        if (apiErrorCode(error) === apiErrors.wrongLastSequence) return false;
        throw error;
      }
    },
    async *values() {
      for await (const { key, value, operation, revision } of await bucket.history()) {
        if (operation === "PUT") yield { key, bytes: value, revision };
      }
    },
    async forget(key, revision) {
      await manager.streams.purge(streams.catalog, { filter: subjects.catalogStore(key), seq: revision + 1 });
    },
  };
}
