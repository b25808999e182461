import { createReadStream, type Dirent, existsSync, readdirSync, realpathSync, statSync } from "node:fs";
import { join } from "node:path";
import { readLimited } from "../../clients/read-stream.ts";
import { isDocumentFile, isYamlOrJson } from "../../rules/documents/file-names.ts";
import { readManifest } from "../../rules/documents/read.ts";
import { compareText, unique } from "../../rules/text/order.ts";
import { printable } from "../../rules/text/printable.ts";
import { codeOf, HallpassError, messageOf } from "../../schemas/errors.ts";
import { MiB, manifestLimits } from "../../schemas/limits.ts";

export interface InputFile {
  /** As the user would write it. Standard input is `-`. */
  path: string;
  /** Cut one byte past the limit, so that a huge file is refused without being read. */
  bytes: Buffer;
  /** Whether it was found in a folder, where not every file need be meant for us. */
  found: boolean;
}

let hasReadStandardInput = false;

/** Which entries of a folder are passed over. */
type IsSkipped = (entry: Dirent, path: string) => boolean;
const isHidden: IsSkipped = ({ name }) => name.startsWith(".");

/** Reads files, the documents in and below folders, and `-`. */
export async function* readInputs(
  paths: readonly string[],
  maxBytes: number,
  filesIn = documentsBelow,
): AsyncGenerator<InputFile> {
  for (const given of paths) {
    const isFolder = given !== "-" && explained(given, () => statSync(given).isDirectory());
    for (const path of isFolder ? filesIn(given) : [given]) {
      yield { path, bytes: await readUpTo(path, maxBytes), found: isFolder };
    }
  }
}

/** The same, without the files in a folder that hold no Kubernetes object, such as a chart's values. */
export async function* readObjectFiles(
  paths: readonly string[],
  maxBytes: number,
  filesIn = documentsBelow,
): AsyncGenerator<InputFile> {
  for await (const file of readInputs(paths, maxBytes, filesIn))
    if (!file.found || mayHoldObjects(file.bytes)) yield file;
}

export function documentsBelow(folder: string, isSkipped = isHidden): string[] {
  return filesBelow(folder, isSkipped).filter(isDocumentFile);
}

/**
 * What is visible, and whatever else `kubectl apply -R` finds: it goes by a file's extension alone, and reads hidden ones too.
 * A file with several names, as in a mounted ConfigMap, is read once, and by a visible one.
 */
export function manifestsBelow(folder: string): string[] {
  const isSkipped: IsSkipped = (entry, path) => isLinkToNoFile(entry, path) || gitLogs.test(path);
  const paths = unique([...filesBelow(folder), ...filesBelow(folder, isSkipped)].filter(isYamlOrJson));
  const pathsByFile = new Map<string, string>();
  for (const path of paths) {
    const file = explained(path, () => realpathSync.native(path));
    if (!pathsByFile.has(file)) pathsByFile.set(file, path);
  }
  return [...pathsByFile.values()];
}

/** Git names a log for its branch, which may end in `.yaml`, and fills it with commit messages. */
const gitLogs = /(^|[\\/])\.git[\\/](.*[\\/])?logs[\\/]refs$/;

/** kubectl sends nothing from a link to a folder, or from one that leads nowhere, such as an editor's lock. */
function isLinkToNoFile(entry: Dirent, path: string): boolean {
  // A name that is not UTF-8 cannot be looked up, and must not pass for such a link.
  if (!entry.isSymbolicLink() || path.includes("\ufffd")) return false;
  return !existsSync(path) || statSync(path).isDirectory();
}

/** A file that cannot be parsed is judged by its text, since kubectl sends the objects above a syntax error. */
function mayHoldObjects(bytes: Buffer): boolean {
  // Without its zero bytes, UTF-16 of either order reads as ASCII.
  const text = bytes.toString("latin1").replaceAll("\0", "");
  if (text.includes("apiVersion") || bytes.length > manifestLimits.bytes) return true;
  const reading = readManifest(bytes);
  if (reading.problem) return disguisedLetter.test(text);
  return reading.documents.some(({ value }) => "apiVersion" in value);
}

/** An escape that gives a letter or joins two lines, or a tag that may be `!!binary`. */
const disguisedLetter = /\\(x|u00|U000000)[4-7]|\w\\[\r\n\xc2\xe2]|![!<]\S{0,80}(binary|%)/;

export async function readUpTo(path: string, maxBytes: number): Promise<Buffer> {
  if (path === "-" && hasReadStandardInput)
    throw new HallpassError("usage", "Standard input (-) can be given only once.");
  hasReadStandardInput ||= path === "-";

  try {
    return await readLimited(path === "-" ? process.stdin : createReadStream(path, { highWaterMark: MiB }), maxBytes);
  } catch (error) {
    throw unreadable(path, error);
  }
}

/** A file, or the files in and below a folder, hidden ones too. Links that lead nowhere are left out. */
export function filesAt(path: string): string[] {
  return explained(path, () => statSync(path).isDirectory())
    ? filesBelow(path, () => false).filter((it) => existsSync(it))
    : [path];
}

/** How a file is named in a message. */
export function shownPath(path: string): string {
  return path === "-" ? "standard input" : printable(path, 1024);
}

/** A folder that is linked to twice is read once. */
export function filesBelow(folder: string, isSkipped = isHidden, seen = new Set<string>()): string[] {
  const real = explained(folder, () => realpathSync(folder));
  if (seen.has(real)) return [];
  seen.add(real);
  return explained(folder, () => readdirSync(folder, { withFileTypes: true }))
    .filter((entry) => !isSkipped(entry, join(folder, entry.name)))
    .sort((a, b) => compareText(a.name, b.name))
    .flatMap((entry) => {
      const path = join(folder, entry.name);
      const target = entry.isSymbolicLink() ? explained(path, () => statSync(path, { throwIfNoEntry: false })) : entry;
      return target?.isDirectory() ? filesBelow(path, isSkipped, seen) : path;
    });
}

export function explained<T>(path: string, attempt: () => T): T {
  try {
    return attempt();
  } catch (error) {
    throw unreadable(path, error);
  }
}

const reasons = new Map<unknown, string>([
  ["ENOENT", "no such file or folder. Check the path."],
  ["ENOTDIR", "no such file or folder. Check the path."],
  ["EACCES", "permission denied. Make it readable."],
  ["EISDIR", "this is a folder. Name a file."],
]);

function unreadable(path: string, cause: unknown): HallpassError {
  return new HallpassError("invalid", `${shownPath(path)}: ${reasons.get(codeOf(cause)) ?? messageOf(cause)}`, {
    cause,
  });
}
