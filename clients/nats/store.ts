import { type KvEntry, KvWatchInclude, type StoredMsg } from "nats";
import { HallpassError, natsStorageRemedy } from "../../schemas/errors.ts";
import { KiB } from "../../schemas/limits.ts";
import { records } from "../../schemas/nats/records.ts";
import { catalogBucket, stateBucket } from "../../schemas/nats/subjects.ts";
import { systemClock } from "../control/clock.ts";
import { apiErrorCode, apiErrors } from "./api-errors.ts";
import { publish } from "./bus.ts";
import type { Connection } from "./connection.ts";
import { Headroom } from "./headroom.ts";
import { refuseOldCluster } from "./server-version.ts";
import { isUnder } from "./work-queue.ts";

interface StoredValue {
  /** Absent for a key that has none. */
  bytes?: Uint8Array;
  /** 0 for a key that was never written. */
  revision: number;
}

/** A key-value bucket, as the pipeline reads and writes it. */
export interface Store {
  get(key: string): Promise<StoredValue>;
  /** Writes only if the key is still at `revision`, and tells whether it was. */
  put(key: string, bytes: Uint8Array, revision: number): Promise<boolean>;
  /** It throws rather than end early. A key that is written meanwhile may come twice, the newer last. */
  values(filter?: string): AsyncIterable<{ key: string; bytes: Uint8Array; revision: number }>;
  /** Deletes a value without trace, unless it has been written again since `revision`. */
  forget(key: string, revision: number): Promise<void>;
}

/** The records that must leave a bucket's headroom free. */
interface Bulk {
  types: { filter(): string }[];
  /** Even in the headroom, a value may be replaced by one that is no larger than it, or than this. */
  smallBytes: number;
  /** One of those that stops at half of the bucket, since it could crowd out the others. */
  bulkiest?: { filter(): string };
}

export function jetStreamCatalog(connection: Connection): Promise<Store> {
  // A file's removal can be larger than the file.
  return openStore(connection, catalogBucket, { types: [records.entry], smallBytes: 16 * KiB });
}

export function jetStreamState(connection: Connection): Promise<Store> {
  const types = [
    records.advisoryPart,
    records.build,
    records.census,
    records.earlierVersion,
    records.findings,
    records.functions,
    records.nodeInventory,
    records.nodeUse,
    records.tracing,
    records.useHistory,
  ];
  return openStore(connection, stateBucket, { types, smallBytes: 0, bulkiest: records.functions });
}

const silenceMs = 10_000;

async function openStore(connection: Connection, name: string, bulk: Bulk): Promise<Store> {
  const { nats } = connection;
  const stream = `KV_${name}`;
  const subjectOf = (key: string) => `$KV.${name}.${key}`;
  const jetStream = nats.jetstream();
  const manager = await nats.jetstreamManager({ checkAPI: false });
  /** This asks the stream's leader. A direct read could come from a replica that lags. A wildcard gives the newest match. */
  async function newestOf(key: string): Promise<StoredMsg | undefined> {
    try {
      return await manager.streams.getMessage(stream, { last_by_subj: subjectOf(key) });
    } catch (error) {
      if (apiErrorCode(error) === apiErrors.noMessage) return undefined;
      throw error;
    }
  }
  /** By key, time and content, since a replica that has crashed under an old NATS can number a value differently. */
  function hasReached({ key, created, value, revision }: KvEntry, newest: StoredMsg): boolean {
    const laterByMs = created.getTime() - newest.time.getTime();
    // The library rounds the two times in different ways. An entry is past the newest only if it has been forgotten.
    if (Math.abs(laterByMs) > 1) return laterByMs > 0 && revision > newest.seq;
    return subjectOf(key) === newest.subject && Buffer.compare(value, newest.data) === 0;
  }
  const headroom = new Headroom(async () => {
    const { config, state } = await manager.streams.info(stream);
    return { usedBytes: state.bytes, limitBytes: config.max_bytes };
  }, systemClock);
  async function write(key: string, bytes: Uint8Array, revision: number): Promise<boolean> {
    try {
      await publish(jetStream, subjectOf(key), bytes, { expect: { lastSubjectSequence: revision } });
      return true;
    } catch (error) {
      if (apiErrorCode(error) === apiErrors.wrongLastSequence) return false;
      throw error;
    }
  }
  async function replaceOnly(key: string, bytes: Uint8Array, revision: number): Promise<boolean> {
    const previous = await newestOf(key);
    if (previous && bytes.length <= Math.max(previous.data.length, bulk.smallBytes)) return write(key, bytes, revision);
    // Reports that waited for a retry would fill their own stream, and keep out the clusters' statuses.
    throw new HallpassError(
      "invalid",
      `${stream} has used its share of NATS's disk, and has no room for ${key}. ${natsStorageRemedy}`,
    );
  }
  return {
    async get(key) {
      const { data, seq = 0 } = (await newestOf(key)) ?? {};
      return { bytes: data?.length ? data : undefined, revision: seq };
    },
    async put(key, bytes, revision) {
      // The connection may have moved to another server since the writer started.
      refuseOldCluster(nats.info);
      if (!bulk.types.some(({ filter }) => isUnder(filter(), key))) return write(key, bytes, revision);
      return headroom.spend(
        bytes.length,
        () => write(key, bytes, revision),
        () => replaceOnly(key, bytes, revision),
        bulk.bulkiest && isUnder(bulk.bulkiest.filter(), key) ? 1 / 2 : undefined,
      );
    },
    // It ends at the newest value. The library's listing ends by a count, which a write meanwhile throws out.
    async *values(filter = ">") {
      let newest = await newestOf(filter);
      if (!newest) return;
      // Binding asks the server, which a worker must be able to start without.
      const bucket = await jetStream.views.kv(name, { bindOnly: true });
      const entries = await bucket.watch({ key: filter, include: KvWatchInclude.AllHistory });
      // It would wait for ever for values that a restarted server no longer has.
      const cut = () => entries.stop();
      const timer = setTimeout(cut, silenceMs);
      connection.on("reconnect", cut);
      try {
        for await (const entry of entries) {
          const { key, value, operation, revision } = entry;
          if (operation === "PUT") yield { key, bytes: value, revision };
          const [end, isAtEnd] = [newest.seq, hasReached(entry, newest)];
          if (isAtEnd || revision >= end) newest = await newestOf(filter);
          if (!newest || (isAtEnd && newest.seq <= end) || hasReached(entry, newest)) return;
          timer.refresh();
        }
      } finally {
        clearTimeout(timer);
        connection.off("reconnect", cut);
        cut();
      }
      throw new HallpassError("unavailable", `NATS did not give all of ${name}`);
    },
    async forget(key, revision) {
      await manager.streams.purge(stream, { filter: subjectOf(key), seq: revision + 1 });
    },
  };
}
