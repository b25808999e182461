import pMap from "p-map";
import type { IndexedAdvisory } from "../../rules/advisories/advisories.ts";
import { isZipName } from "../../rules/advisories/file-names.ts";
import { printable } from "../../rules/text/printable.ts";
import { HallpassError } from "../../schemas/errors.ts";
import { unpackAdvisories } from "./unpack.ts";

/** A token that differs whenever a file's content does. A file that has none is read every time. */
export type Version = string | undefined;

/** A folder, a bucket or a file that holds advisories. */
export interface AdvisoryPlace {
  /** For messages, as is the `prefix` that goes before a path. */
  name: string;
  prefix: string;
  /** The files to read, by path, and always in the same order. */
  list(): Promise<Map<string, Version>>;
  /** Nothing, if the file has gone. */
  read(path: string): Promise<{ bytes: Uint8Array; version: Version } | undefined>;
}

/** What has been read of a place, by path. A file that could not be read is never in it. */
export type AdvisoryIndex = Map<string, { version: Version; advisories: IndexedAdvisory[] }>;

/** The advisories in a place. It reads only the files that differ from `index`, and brings that up to date, even if it then fails. */
export async function readPlace(place: AdvisoryPlace, index: AdvisoryIndex): Promise<IndexedAdvisory[]> {
  const listed = await place.list();
  for (const [path, { version }] of index) if (!version || version !== listed.get(path)) index.delete(path);
  const read = async (path: string) => {
    const [name, file] = [place.prefix + path, await place.read(path)];
    if (!file) throw new HallpassError("unavailable", `${printable(name, 1024)} has just been removed. Try again.`);
    index.set(path, { version: file.version, advisories: await unpackAdvisories(name, file.bytes) });
  };
  const paths = [...listed.keys()];
  const unread = paths.filter((path) => !index.has(path));
  await pMap(
    unread.filter((path) => !isZipName(path)),
    read,
    { concurrency: 32 },
  );
  // A zip is held in memory whole.
  for (const path of unread.filter(isZipName)) await read(path);
  const advisories = paths.flatMap((path) => index.get(path)?.advisories ?? []);
  if (advisories.length > 0) return advisories;
  throw new HallpassError(
    "invalid",
    `${printable(place.name, 1024)}: no OSV advisory was found. Give a .zip or a folder of .json files.`,
  );
}
