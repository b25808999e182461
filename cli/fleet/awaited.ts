import { existsSync } from "node:fs";
import { relative, resolve, sep } from "node:path";
import { openSource } from "../../functions/hosts/clients.ts";
import { describedUpload } from "../../rules/catalog/next-entry.ts";
import { fileId, resolvePath } from "../../rules/catalog/paths.ts";
import { checkFile } from "../../rules/upload/check-file.ts";
import { uploadOf } from "../../rules/upload/verdict.ts";
import type { PipelineConfig } from "../../schemas/config/pipeline-config.ts";
import { locationOf } from "../../schemas/config/source-config.ts";
import { HallpassError } from "../../schemas/errors.ts";
import { uploadLimits } from "../../schemas/limits.ts";
import type { Entry, FileRef, Upload } from "../../schemas/records/catalog.ts";
import { invalidFile } from "../files/problems.ts";
import { readUpTo, shownPath } from "../files/read.ts";
import { signatureReader } from "../files/signatures.ts";
import type { Awaited } from "./wait.ts";

/** Tells whether an upload is the version that is waited for. */
type VersionTest = (at: FileRef, upload: Upload) => boolean;

/** `given` is a local file, or else a path in a source. `uploadedAs` says where a local file went. */
export async function awaitedVersion(
  given: string,
  uploadedAs: string | undefined,
  config: PipelineConfig,
): Promise<Awaited> {
  const isAwaited = await versionTest(given, uploadedAs, config);
  const has = (entry: Entry, upload: Upload | undefined) => upload !== undefined && isAwaited(entry, upload);
  return (all, { delays }) => {
    // After an undo, the version that is in force is not the bucket's.
    const entries = all.filter(
      (it) => has(it, describedUpload(it)) || (it.undone && !it.refusal && has(it, it.content?.upload)),
    );
    const undone = entries.find((it) => has(it, it.undone));
    if (undone) return { entries, known: { outcome: "undone", reasons: [`undone by ${undone.step?.by}`] } };
    const delay = entries.length === 0 ? delays.find((it) => isAwaited(it, it.upload)) : undefined;
    return { entries, known: delay && { outcome: "waiting", reasons: [delay.error] } };
  };
}

async function versionTest(
  given: string,
  uploadedAs: string | undefined,
  config: PipelineConfig,
): Promise<VersionTest> {
  if (uploadedAs !== undefined) return sameBytes(given, fileAt(uploadedAs, config), config);
  if (given === "-" || existsSync(given)) return sameBytes(given, fileInFolders(given, config), config);

  const file = fileAt(given, config);
  const source = config.sources.find(({ name }) => name === file.source);
  const bucket = source && (await openSource(source));
  // A command starts with no clone, and only a poll waits for a long fetch.
  const version = bucket?.poll ? (await bucket.poll()).get(file.path) : await bucket?.version(file.path);
  if (!version) {
    throw new HallpassError(
      "invalid",
      `${shownPath(given)} is neither a file here, nor in the source ${file.source}. Check the path.`,
    );
  }
  return (at, upload) => fileId(at) === fileId(file) && upload.version === version;
}

async function sameBytes(path: string, file: FileRef | undefined, { sources }: PipelineConfig): Promise<VersionTest> {
  const bytes = await readUpTo(path, uploadLimits.bytes);
  const local = { bytes, signatures: path === "-" ? [] : await signatureReader()(path), version: "" };
  const { sha256: hash, signatures = [] } = uploadOf(local, 0);
  if (!hash && !file) throw invalidFile(path, checkFile(bytes).errors);

  return (at, upload) => {
    if (upload.sha256 !== hash || (file && fileId(at) !== fileId(file))) return false;
    // The verdict on the same bytes with earlier signatures, or fewer, is not the one that counts.
    const needsSignature = sources.some(({ name, signedBy }) => name === at.source && signedBy);
    return !needsSignature || signatures.every((id) => upload.signatures?.includes(id));
  };
}

function fileAt(text: string, { sources }: PipelineConfig): FileRef {
  const resolved = resolvePath(text, sources.map(locationOf));
  const [selection] = resolved.fault ? [] : resolved.selections;
  if (selection && !selection.below) return selection;
  const { message, remedy } = resolved.fault ?? { message: "it is a folder", remedy: "Name one file." };
  throw new HallpassError("usage", `Cannot wait for ${shownPath(text)}: ${message}. ${remedy}`);
}

function fileInFolders(path: string, { sources }: PipelineConfig): FileRef | undefined {
  const inside = sources.flatMap(({ name, folder }) => {
    const parts = folder ? relative(folder, resolve(path)).split(sep) : [".."];
    return parts[0] === ".." ? [] : { source: name, path: parts.join("/") };
  });
  return path === "-" ? undefined : inside[0];
}
