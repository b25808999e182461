import { createHash } from "node:crypto";
import { lstatSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, utimesSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve, sep } from "node:path";
import { deserialize, serialize } from "node:v8";
import { replaceFile } from "../../clients/files/write-file.ts";
import type { AdvisoryIndex } from "../../functions/advisories/files.ts";
import { readerVersion } from "../../functions/advisories/unpack.ts";
import { sha256 } from "../../rules/catalog/keys.ts";
import type { StorageLocation } from "../../schemas/config/source-config.ts";

const header = Buffer.from("hallpass advisory index 1\n");
const checksumBytes = 32;
const maxPlaces = 16;

/** Lends `use` the index that the last run over a place left, and keeps what it makes of it. A fault in the cache costs only time. */
export async function withCachedIndex<T>(
  location: StorageLocation,
  use: (index: AdvisoryIndex) => Promise<T>,
): Promise<T> {
  const folder = unlessFailing(() => privateFolder(location));
  if (!folder) return use(new Map());
  const { url, endpoint, region, profile, credentials } = location;
  const name = sha256(
    JSON.stringify([location.folder && resolve(location.folder), url, endpoint, region, profile, credentials]),
  );
  const file = join(folder, name);
  const before = unlessFailing(() => decodeIndex(readFileSync(file))) ?? new Map();
  const index: AdvisoryIndex = new Map(before);
  try {
    return await use(index);
  } finally {
    const settled = new Map([...index].filter(([, { version }]) => version));
    const isSame = settled.size === before.size && [...settled].every(([path, it]) => it === before.get(path));
    unlessFailing(() => (isSame ? utimesSync(file, new Date(), new Date()) : replaceFile(file, encodeIndex(settled))));
    unlessFailing(() => prune(folder));
  }
}

/** Whoever else could write there could make any program look clean. */
function privateFolder({ folder: place }: StorageLocation): string | undefined {
  const { HALLPASS_CACHE, XDG_CACHE_HOME } = process.env;
  const folder = resolve(
    HALLPASS_CACHE || join(XDG_CACHE_HOME || join(homedir(), ".cache"), "hallpass"),
    "advisory-index",
  );
  if (place && join(folder, sep).startsWith(join(resolve(place), sep))) return undefined;
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const stats = lstatSync(folder);
  return stats.isDirectory() && stats.uid === process.getuid?.() && (stats.mode & 0o077) === 0 ? folder : undefined;
}

export function encodeIndex(index: AdvisoryIndex): Buffer {
  const body = serialize(index);
  return Buffer.concat([header, checksumOf(body), body]);
}

/** The checksum stands in for validation, which would take longer than all the rest of a run. */
export function decodeIndex(bytes: Buffer): AdvisoryIndex | undefined {
  const start = header.length + checksumBytes;
  const body = bytes.subarray(start);
  return bytes.subarray(0, start).equals(Buffer.concat([header, checksumOf(body)])) ? deserialize(body) : undefined;
}

/** It also tells one build from another, since the name of the bundle that this module is in has a hash of all its code. */
function checksumOf(body: Buffer): Buffer {
  return createHash("sha256")
    .update(`${readerVersion()} ${import.meta.url}\n`)
    .update(body)
    .digest();
}

/** Keeps the most recently used. A draft that a killed run left counts as one, and so goes in its turn. */
function prune(folder: string): void {
  const files = readdirSync(folder).map((name) => ({ name, usedAt: statSync(join(folder, name)).mtimeMs }));
  for (const { name } of files.sort((a, b) => b.usedAt - a.usedAt).slice(maxPlaces)) rmSync(join(folder, name));
}

function unlessFailing<T>(attempt: () => T): T | undefined {
  try {
    return attempt();
  } catch {
    return undefined;
  }
}
