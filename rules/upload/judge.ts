import type { Content, Upload, Verdict } from "../../schemas/catalog.ts";
import { limits, uploadLimits } from "../../schemas/limits.ts";
import type { SourceConfig } from "../../schemas/pipeline-config.ts";
import type { Problem } from "../../schemas/problem.ts";
import { sha256 } from "../catalog/keys.ts";
import { isDocumentFile } from "../documents/file-names.ts";
import { compareText, unique } from "../text/order.ts";
import { printable } from "../text/printable.ts";
import { checkFile, holdsNoAllowlist } from "./check-file.ts";

export interface UploadedFile {
  /** Cut one byte past the limit. */
  bytes: Uint8Array;
  version: string;
  versionId?: string;
}

const mostProblems = 20;

/** Whether the catalog has anything to say about a path. */
export function isCatalogued(path: string): boolean {
  return isDocumentFile(path) && Buffer.byteLength(path) <= limits.pathBytes;
}

/** Changes whenever a file that a source's settings accepted might no longer be. */
export function trustHash({ kinds }: SourceConfig): string {
  return sha256(JSON.stringify({ kinds: unique(kinds).sort(compareText) })).slice(0, 32);
}

/** A file passes whole or not at all. */
export function judgeUpload(
  file: UploadedFile,
  source: SourceConfig,
  now: number,
): Pick<Verdict, "content" | "refusal"> {
  const upload: Upload = {
    version: file.version,
    versionId: file.versionId,
    sha256: file.bytes.length > uploadLimits.bytes ? undefined : sha256(file.bytes),
    checkedAt: new Date(now).toISOString(),
  };
  const checked = checkFile(file.bytes, now);
  const documents = checked.documents.flatMap(({ allowlist }) =>
    allowlist ? { kind: allowlist.document.kind, name: allowlist.name, body: allowlist.document } : [],
  );

  const problems = [
    ...checked.errors,
    ...checked.documents.flatMap(({ errors }) => errors),
    ...distrust(documents, source),
  ];
  if (problems.length === 0 && documents.length === 0) problems.push(holdsNoAllowlist(checked));
  if (problems.length > 0) {
    const names = checked.documents.flatMap(({ name }) => (name ? printable(name, 253) : []));
    return { refusal: { upload, problems: abridgedProblems(problems), names } };
  }
  const warnings = abridgedProblems(checked.documents.flatMap(({ warnings }) => warnings));
  return { content: { upload, documents, warnings, requires: [] } };
}

/** Verifies an earlier version again, under a source's present trust settings. */
export function stillTrusted(content: Content, source: SourceConfig): boolean {
  return distrust(content.documents, source).length === 0;
}

function distrust(documents: Content["documents"], source: SourceConfig): Problem[] {
  const kinds: readonly string[] = source.kinds;
  return unique(documents.map(({ kind }) => kind))
    .filter((kind) => !kinds.includes(kind))
    .map((kind) => ({
      field: "kind",
      message: `the source ${source.name} may not supply a ${kind}`,
      remedy: "Upload it to a source that may, or add the kind to this one's kinds.",
    }));
}

function abridgedProblems(problems: Problem[]): Problem[] {
  const kept = problems.slice(0, mostProblems).map((problem) => ({ ...problem, field: problem.field?.slice(0, 300) }));
  if (problems.length <= mostProblems) return kept;
  return [
    ...kept,
    { message: `and ${problems.length - mostProblems} more`, remedy: "Run hallpass verify to see all." },
  ];
}
