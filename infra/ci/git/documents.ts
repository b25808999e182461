import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join, posix } from "node:path";
import { isDocumentFile } from "../../../rules/documents/file-names.ts";
import { printable } from "../../../rules/text/printable.ts";
import { HallpassError } from "../../../schemas/errors.ts";
import { git, gitText } from "./git.ts";

interface Entry {
  /** From the path that was asked for, so empty for a single file. */
  name: string;
  id: string;
  /** It is reached by a link that leads out of that path. */
  isOutside?: boolean;
}

export interface ExportedDocument extends Entry {
  bytes: Buffer;
}

const modes = { link: "120000", submodule: "160000" };

/**
 * Writes the documents that a commit has at `path` to that path below `root`. What does not exist becomes an empty
 * folder. It reads git's objects, since `.gitattributes` can change a checkout or an archive.
 */
export function exportDocuments(commit: string, path: string, root: string): ExportedDocument[] {
  const entries = filesAt(commit, posix.normalize(path), "").filter(({ name }) => !name || isDocumentFile(name));
  if (entries.length === 0) mkdirSync(join(root, path), { recursive: true });
  const documents = [...withBytes(entries)];
  for (const { name, bytes } of documents) {
    // Git does not check these out, but a tree can hold them.
    if (name.split("/").some((it) => [".", "..", ".git"].includes(it))) throw unreadable(commit, name);
    const file = join(root, path, name);
    mkdirSync(dirname(file), { recursive: true });
    // Where the file system takes two names for one, neither file may replace the other.
    writeFileSync(file, bytes, { flag: "wx" });
  }
  return documents;
}

function filesAt(commit: string, path: string, name: string): Entry[] {
  const object = resolve(commit, path);
  if (object?.type !== "tree") return object ? [{ name, id: object.id }] : [];
  return entriesOf(object.id, "-r").flatMap((entry) => {
    const inner = name ? `${name}/${entry.name}` : entry.name;
    if (entry.mode !== modes.link && entry.mode !== modes.submodule) return { name: inner, id: entry.id };
    const found = filesAt(commit, posix.join(path, entry.name), inner);
    const target = posix.join(posix.dirname(inner), gitText(["cat-file", "blob", entry.id]));
    return /^\.\.(\/|$)/.test(target) ? found.map((it) => ({ ...it, isOutside: true })) : found;
  });
}

/** Git follows links inside the commit, and gives up on a loop. What it cannot read must not pass for a removal. */
function resolve(commit: string, path: string): { type: string; id: string } | undefined {
  if (/[\r\n]/.test(path)) throw unreadable(commit, path);
  const query = ["cat-file", "--batch-check=%(objecttype) %(objectname)", "--follow-symlinks"];
  const answer = gitText(query, `${commit}:${path === "." ? "" : path}`);
  const [, type, id] = /^(blob|tree) (\w+)$/.exec(answer) ?? [];
  if (type && id) return { type, id };

  if (path === ".") throw unreadable(commit, path);
  const parent = resolve(commit, posix.dirname(path));
  if (parent?.type === "tree" && entriesOf(parent.id).some(({ name }) => name === posix.basename(path)))
    throw unreadable(commit, path);
  return undefined;
}

function unreadable(commit: string, path: string): HallpassError {
  return new HallpassError(
    "invalid",
    `${printable(path)}, in commit ${commit.slice(0, 12)}, is a submodule, or a link that cannot be followed ` +
      "inside the repository. Commit the files themselves.",
  );
}

function entriesOf(tree: string, ...options: string[]) {
  const listing = git(["ls-tree", "-z", ...options, tree]).toString();
  return [...listing.matchAll(/(\d+) \w+ (\w+)\t([^\0]+)\0/g)].map(([, mode, id = "", name = ""]) => ({
    mode,
    id,
    name,
  }));
}

/** One process for all the files. Each is a line with its size, its bytes, and a line break. */
function* withBytes(entries: Entry[]) {
  const output = git(["cat-file", "--batch=%(objectsize)"], entries.map(({ id }) => `${id}\n`).join(""));
  let at = 0;
  for (const entry of entries) {
    const start = output.indexOf("\n", at) + 1;
    const size = Number.parseInt(output.toString("latin1", at, start).match(/^\d+\n$/)?.[0] ?? "", 10);
    if (Number.isNaN(size))
      throw new HallpassError("unavailable", `The checkout lacks object ${entry.id}. Clone it again.`);
    yield { ...entry, bytes: output.subarray(start, start + size) };
    at = start + size + 1;
  }
}
