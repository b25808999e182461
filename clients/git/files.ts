import { HallpassError } from "../../schemas/errors.ts";
import { limits } from "../../schemas/limits.ts";
import type { Clone } from "./clone.ts";
import { followLinks, type Reached } from "./links.ts";
import { readChanges, readTree, type TreeEntry } from "./output.ts";

export interface GitFile extends TreeEntry {
  /** The last that changed it, or a link that leads to it. */
  commit: string;
}

/** A folder as it is at a commit or a tag. `folder` is empty, or ends in a slash. */
interface Place {
  clone: Clone;
  id: string;
  folder: string;
}

/** Each file below a folder, by its path from there. However many there are, git runs at most three times. */
export async function filesAt(place: Place, isWanted: (name: string) => boolean): Promise<Map<string, GitFile>> {
  const entries = await collect(readTree(git(place, "ls-tree", "-r", "-l", "-z")));
  if (entries.length === 0 && place.folder) {
    const remedy = "Correct git.folder. To empty the folder, leave a hidden file in it, such as .gitkeep.";
    throw new HallpassError("unavailable", `the repository has no folder ${place.folder}. ${remedy}`);
  }
  for (const entry of entries) entry.path = entry.path.slice(place.folder.length);
  const files = await collect(followLinks(entries, await linkTargets(place, entries), isWanted));
  const changes = await lastChanges(place, files);
  return new Map(
    files.map(({ path, file, via }) => {
      const found = [file, ...via].flatMap((entry) => changes.get(entry) ?? []);
      return [path, { ...file, commit: found.reduce((a, b) => (b.order < a.order ? b : a)).commit }];
    }),
  );
}

function git({ clone, id, folder }: Place, ...args: string[]) {
  return clone.run([...args, `${id}^{commit}`, "--", ...(folder ? [folder] : [])]);
}

async function collect<T>(items: AsyncIterable<T | undefined> | Iterable<T | undefined>): Promise<T[]> {
  const kept: T[] = [];
  let count = 0;
  for await (const item of items) {
    if (item) kept.push(item);
    if (++count > limits.gitFiles)
      throw new HallpassError("unavailable", `it has more than ${limits.gitFiles} files. Give a narrower git.folder.`);
  }
  return kept;
}

async function linkTargets({ clone }: Place, entries: TreeEntry[]): Promise<Map<TreeEntry, string>> {
  const links = entries.filter(({ isLink, size }) => isLink && size <= limits.pathBytes);
  return new Map(await Promise.all(links.map(async (it) => [it, String(await clone.read(it, it.size))] as const)));
}

/**
 * The newest commit that gave each path the content that it has now. It follows from the tip alone, so a new clone
 * and an old one agree. A merge counts only where it differs from all its parents.
 */
async function lastChanges(place: Place, files: Reached[]) {
  const open = new Map(files.flatMap(({ file, via }) => [file, ...via]).map((it) => [place.folder + it.path, it]));
  const found = new Map<TreeEntry, { commit: string; order: number }>();
  if (open.size === 0) return found;
  const flags = ["--date-order", "--raw", "-c", "-r", "--root", "--no-renames", "--no-abbrev", "-z", "--format=%H"];
  for await (const { commit, path, blob } of readChanges(git(place, "log", ...flags))) {
    const entry = open.get(path);
    if (entry?.blob !== blob) continue;
    found.set(entry, { commit, order: found.size });
    open.delete(path);
    if (open.size === 0) return found;
  }
  throw new HallpassError("unavailable", "its history does not account for all its files. Run git fsck on it.");
}
