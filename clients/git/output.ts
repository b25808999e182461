import { isUtf8 } from "node:buffer";
import { HallpassError } from "../../schemas/errors.ts";
import { formatBytes, limits } from "../../schemas/limits.ts";
import { readLimited } from "../read-stream.ts";

// What git's commands print.

type Output = AsyncIterable<Buffer>;

export interface TreeEntry {
  path: string;
  blob: string;
  size: number;
  isLink: boolean;
}

export interface Change {
  commit: string;
  path: string;
  /** What the path holds after the commit. */
  blob: string;
}

const unreadable = (command: string) => new HallpassError("unavailable", `the output of git ${command} is unreadable`);

export async function readAll(output: Output): Promise<Buffer> {
  const bytes = await readLimited(output, limits.gitOutputBytes);
  if (bytes.length <= limits.gitOutputBytes) return bytes;
  const limit = formatBytes(limits.gitOutputBytes);
  throw new HallpassError("unavailable", `git printed more than the limit of ${limit}. Use a smaller repository.`);
}

/** Each ref's object, from `ls-remote`. */
export async function readRefs(output: Output): Promise<Map<string, string>> {
  const lines = String(await readAll(output)).matchAll(/^([\da-f]{40}|[\da-f]{64})\t(.+)$/gm);
  return new Map([...lines].map(([, id = "", name = ""]) => [name, id]));
}

/** The files and links from `ls-tree -r -l -z`. It passes over submodules, and paths too long or not text. */
export async function* readTree(output: Output): AsyncGenerator<TreeEntry | undefined> {
  for await (const field of fieldsIn(output)) {
    if (!field) {
      yield undefined;
      continue;
    }
    const [, mode, blob = "", size, path = ""] = /^(\d{6}) \w+ ([\da-f]+) +(\d+|-)\t(.+)$/s.exec(String(field)) ?? [];
    if (!mode) throw unreadable("ls-tree");
    yield size === "-" || !isUtf8(field) ? undefined : { path, blob, size: Number(size), isLink: mode === "120000" };
  }
}

/** From `log --raw -c -z --format=%H`. A merge has a colon, a mode and a blob more for each further parent. */
export async function* readChanges(output: Output): AsyncGenerator<Change> {
  let commit: string | undefined;
  let blob: string | undefined;
  for await (const field of fieldsIn(output)) {
    const text = String(field);
    if (commit && blob) {
      if (field) yield { commit, path: text, blob };
      blob = undefined;
    } else if (!field) throw unreadable("log");
    else if (/^\n?:/.test(text)) blob = text.split(" ").at(-2);
    else if (/^[\da-f]+$/.test(text)) commit = text;
    else if (text !== "") throw unreadable("log");
  }
}

/** Each of these files' bytes, from `cat-file --batch=`, which puts a line break before and after each. */
export async function readBlobs(output: Output, entries: TreeEntry[]): Promise<Map<TreeEntry, Buffer>> {
  const [bytes, blobs] = [await readAll(output), new Map<TreeEntry, Buffer>()];
  let at = 0;
  for (const entry of entries) {
    blobs.set(entry, bytes.subarray(at + 1, at + 1 + entry.size));
    at += entry.size + 2;
  }
  if (at !== bytes.length) throw unreadable("cat-file");
  return blobs;
}

/** A field over the limit is yielded as nothing, and is never held whole. No path of that length can be catalogued. */
async function* fieldsIn(output: Output): AsyncGenerator<Buffer | undefined> {
  let rest = Buffer.alloc(0);
  for await (const chunk of output) {
    rest = Buffer.concat([rest, chunk]);
    for (let end = rest.indexOf(0); end >= 0; end = rest.indexOf(0)) {
      yield end > limits.gitPathBytes ? undefined : rest.subarray(0, end);
      rest = rest.subarray(end + 1);
    }
    rest = rest.subarray(0, limits.gitPathBytes + 1);
  }
}
