import { familyOf } from "../../schemas/documents/document-kinds.ts";
import { uploadLimits } from "../../schemas/limits.ts";
import type { Problem } from "../../schemas/problem.ts";
import { type Content, digestsOnly, type Upload, type Verdict } from "../../schemas/records/catalog.ts";
import { sha256 } from "../catalog/keys.ts";
import { unplaced } from "../documents/read.ts";
import { unique } from "../text/order.ts";
import { printable } from "../text/printable.ts";
import { checkDocuments, holdsNoAllowlist, suppliedBy } from "./check-file.ts";
import { type Trust, trustsSigner } from "./trust.ts";
import { errorsIn, Verification, type VerificationResult } from "./verification.ts";

interface UploadedFile {
  /** Cut one byte past the limit. */
  bytes: Uint8Array;
  signature?: Uint8Array;
  version: string;
  versionId?: string;
}

const maxProblems = 20;

export function uploadOf({ bytes, signature, version, versionId }: UploadedFile, now: number): Upload {
  return {
    version,
    versionId,
    sha256: bytes.length > uploadLimits.bytes ? undefined : sha256(bytes),
    signatureSha256: signature && sha256(signature),
    checkedAt: new Date(now).toISOString(),
  };
}

/** A file passes whole or not at all. */
export function decideUpload(
  upload: Upload,
  file: VerificationResult,
  trust: Trust,
): Pick<Verdict, "content" | "refusal"> {
  const documents = suppliedBy(file.documents);
  const problems = [...errorsIn(file), ...wrongKinds(documents, trust)];
  if (problems.length === 0 && documents.length === 0) problems.push(holdsNoAllowlist(file));
  if (problems.length > 0) {
    const names = file.documents.flatMap(({ name }) => (name ? printable(name, 253) : []));
    return { refusal: { upload, problems: truncateProblems(problems), names } };
  }
  const { signedBy, images } = file;
  const warnings = truncateProblems(file.documents.flatMap(({ warnings }) => warnings));
  const requires = [
    ...(trust.admitImagesBy === "name" ? [] : [digestsOnly]),
    ...unique(documents.flatMap(({ kind }) => familyOf(kind)?.requires ?? [])),
  ];
  return { content: { upload, documents, warnings, signedBy, images, requires } };
}

/** An earlier version, as the catalog has it. Its bytes are gone, so the key that signed them must still be trusted. */
export function reverification({ documents, signedBy }: Content, trust: Trust, now: number): Verification | undefined {
  if (!trustsSigner(signedBy, trust)) return undefined;
  const checked = checkDocuments(
    documents.map(({ body }) => unplaced(body)),
    now,
    true,
  );
  return new Verification({ ...checked, signedBy: trust.fileKeys.length > 0 ? signedBy : undefined }, trust);
}

function wrongKinds(documents: Content["documents"], trust: Trust): Problem[] {
  const kinds: readonly string[] = trust.kinds;
  return unique(documents.map(({ kind }) => kind))
    .filter((kind) => !kinds.includes(kind))
    .map((kind) => ({
      field: "kind",
      message: `this source may not supply a ${kind}`,
      remedy: "Upload it to a source that may, or add the kind to this one's kinds.",
    }));
}

function truncateProblems(problems: Problem[]): Problem[] {
  const kept = problems.slice(0, maxProblems).map((problem) => ({ ...problem, field: problem.field?.slice(0, 300) }));
  if (problems.length <= maxProblems) return kept;
  return [...kept, { message: `and ${problems.length - maxProblems} more`, remedy: "Run hallpass verify to see all." }];
}
