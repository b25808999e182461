import type { BigIntStats } from "node:fs";
import { readdir, realpath, stat } from "node:fs/promises";
import { join, sep } from "node:path";
import { codeOf, HallpassError } from "../../schemas/errors.ts";
import type { IsEnough } from "./bucket.ts";

// What is in a local folder. Hidden names, `lost+found`, and links that lead out of the folder are not part of it.

export interface Found {
  real: string;
  stats: BigIntStats;
}

export async function findRoot(folder: string): Promise<Found> {
  const real = await realpath(folder).catch(unlessMissing);
  const stats = real && (await stat(real, { bigint: true }).catch(unlessMissing));
  if (!real || !stats) throw new HallpassError("unavailable", `the folder ${folder} does not exist`);
  return { real, stats };
}

/** A new folder often gets a deleted one's inode. The device's number is left out, since each machine gives its own. */
export function identityOf({ stats }: Found): string {
  return `${stats.ino}-${stats.birthtimeNs}`;
}

export async function find(root: Found, path: string): Promise<Found | undefined> {
  if (!isPartOfFolder(path)) return undefined;
  const real = await realpath(join(root.real, path)).catch(unlessMissing);
  if (!real?.startsWith(join(root.real, sep))) return undefined;
  const stats = await stat(real, { bigint: true }).catch(unlessMissing);
  return stats && { real, stats };
}

interface Walk {
  /** A file or a folder. By default, everything. */
  from?: string;
  isEnough?: IsEnough;
  /** Called before a folder is read. */
  onFolder?(path: string, real: string): void;
  /** With this, a folder that cannot be read does not end the walk. */
  onError?(error: unknown): void;
}

/** Each file's version, by path. */
export async function walk(root: Found, { from = "", isEnough, onFolder, onError }: Walk) {
  const versions = new Map<string, string>();
  let isDone = false;
  async function visit(path: string, above: (string | undefined)[]): Promise<void> {
    const found = path === "" ? root : await find(root, path);
    if (found?.stats.isFile()) {
      versions.set(path, versionOf(found.stats));
      isDone = isEnough?.(path) ?? false;
    }
    if (!found?.stats.isDirectory() || above.includes(found.real)) return;
    onFolder?.(path, found.real);
    for (const name of (await readdir(found.real).catch(unlessMissing)) ?? [])
      if (!isDone) await visit(pathIn(path, name), [...above, found.real]).catch(onError);
  }
  const parents = await Promise.all(parentsOf(from).map(async (path) => (await find(root, path))?.real));
  await visit(from, parents).catch(onError);
  return versions;
}

export function pathIn(folder: string, name: string): string {
  return folder === "" ? name : `${folder}/${name}`;
}

export function parentsOf(path: string): string[] {
  const names = path.split("/");
  return names.slice(1).map((_, at) => names.slice(0, at + 1).join("/"));
}

export function isPartOfFolder(path: string): boolean {
  return !path.split("/").some(isLeftOut);
}

/** Only root may read the `lost+found` of a new volume. */
function isLeftOut(name: string): boolean {
  return name === "" || name.startsWith(".") || name === "lost+found" || name.includes("\0");
}

/** The change time is there because a copy can keep the size and the modification time. */
export function versionOf({ ino, size, mtimeNs, ctimeNs }: BigIntStats): string {
  return [ino, size, mtimeNs, ctimeNs].join("-");
}

export function unlessMissing(error: unknown): undefined {
  if (["ENOENT", "ENOTDIR", "ELOOP", "ENAMETOOLONG"].some((code) => code === codeOf(error))) return undefined;
  throw error;
}
