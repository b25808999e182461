import { posix } from "node:path";
import pMap from "p-map";
import { currentIn } from "../../rules/approvals/replay.ts";
import { sha256 } from "../../rules/catalog/keys.ts";
import { describedUpload } from "../../rules/catalog/next-entry.ts";
import { uploadLimits } from "../../schemas/limits.ts";
import { records } from "../../schemas/nats/records.ts";
import type { Entry, FileRef } from "../../schemas/records/catalog.ts";
import type { Clients, Source } from "../runtime/function.ts";
import { readRecord } from "../runtime/records.ts";

/**
 * Where a file that has just been deleted went, by the ids of its signatures. A move is a copy and a deletion, whose
 * events come in either order, so the other folders are searched for its name and its bytes.
 */
export async function movesOf(deleted: Entry, source: Source, clients: Clients): Promise<Map<string, FileRef[]>> {
  const signatures = currentIn(deleted);
  if (signatures.length === 0) return new Map();
  const name = posix.basename(deleted.path);
  const namesakes = [...(await freshListing(source))].filter(([path]) => posix.basename(path) === name);
  async function ifCopy([path, version]: [string, string]): Promise<FileRef[]> {
    const file = { source: deleted.source, path };
    const known = describedUpload((await readRecord(records.entry, file, clients)).value ?? {});
    const read = known?.version === version ? undefined : await source.bucket.read(path, uploadLimits.bytes);
    return (read ? sha256(read.bytes) : known?.sha256) === signatures[0]?.sha256 ? [file] : [];
  }
  const copies = (await pMap(namesakes, ifCopy, { concurrency: 16 })).flat();
  return new Map(signatures.map(({ id }) => [id, copies]));
}

const listings = new WeakMap<Source, { last?: Promise<unknown>; next?: Promise<Map<string, string>> }>();

/** One that begins after this call. The files of a bulk deletion share it. */
function freshListing(source: Source): Promise<Map<string, string>> {
  const queue = listings.get(source) ?? {};
  listings.set(source, queue);
  queue.next ??= Promise.allSettled([queue.last]).then(() => {
    const listing = source.bucket.list();
    [queue.last, queue.next] = [listing, undefined];
    return listing;
  });
  return queue.next;
}
