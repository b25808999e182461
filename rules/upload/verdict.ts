import { familyOf } from "../../schemas/documents/document-kinds.ts";
import { uploadLimits } from "../../schemas/limits.ts";
import type { Problem } from "../../schemas/problem.ts";
import { type Content, digestsOnly, type Upload, type Verdict } from "../../schemas/records/catalog.ts";
import { type SignedFile, signatureIdsOf } from "../approvals/file.ts";
import { missingFrom, stillApproving, withApprovals } from "../approvals/quorum.ts";
import { sha256 } from "../catalog/keys.ts";
import { eachProblemOnce } from "../documents/problems.ts";
import { unplaced } from "../documents/read.ts";
import { unique } from "../text/order.ts";
import { printable } from "../text/printable.ts";
import { checkDocuments, holdsNoAllowlist, suppliedBy } from "./check-file.ts";
import type { Trust } from "./trust.ts";
import { errorsIn, Verification, type VerificationResult } from "./verification.ts";

/** Its bytes are cut one past the limit. */
interface UploadedFile extends SignedFile {
  version: string;
  versionId?: string;
}

const maxProblems = 20;

export function uploadOf(file: UploadedFile, now: number): Upload {
  const { bytes, signatures, version, versionId } = file;
  return {
    version,
    versionId,
    sha256: bytes.length > uploadLimits.bytes ? undefined : sha256(bytes),
    signatures: signatures && signatureIdsOf(file),
    checkedAt: new Date(now).toISOString(),
  };
}

/** A file passes whole or not at all. */
export function decideUpload(
  upload: Upload,
  file: VerificationResult,
  trust: Trust,
): Pick<Verdict, "content" | "refusal"> {
  const [documents, { approvals, images }] = [suppliedBy(file.documents), file];
  const problems = [...errorsIn(file), ...wrongKinds(documents, trust)];
  if (problems.length === 0 && documents.length === 0) problems.push(holdsNoAllowlist(file));
  if (problems.length > 0) {
    const names = file.documents.flatMap(({ name }) => (name ? printable(name, 253) : []));
    const missing = missingFrom(approvals, trust);
    const onlyFault = approvals.length > 0 && problems.length === file.approvalErrors.length;
    const approved = { ...withApprovals(approvals), missingApprovals: missing && { ...missing, onlyFault } };
    return { refusal: { upload, problems: truncateProblems(problems), names, ...approved } };
  }
  const warnings = truncateProblems(eachProblemOnce(file.documents.flatMap(({ warnings }) => warnings)));
  const requires = [
    ...(trust.admitImagesBy === "name" ? [] : [digestsOnly]),
    ...unique(documents.flatMap(({ kind }) => familyOf(kind)?.requires ?? [])),
  ];
  return { content: { upload, documents, warnings, ...withApprovals(approvals), images, requires } };
}

/** An earlier version, as the catalog has it. Its bytes are gone, so those who signed them must still be trusted. */
export function reverification(content: Content, trust: Trust, now: number): Verification | undefined {
  const approvals = stillApproving(content, trust);
  if (missingFrom(approvals, trust)) return undefined;
  const checked = checkDocuments(
    content.documents.map(({ body }) => unplaced(body)),
    now,
    true,
  );
  return new Verification({ ...checked, approvals }, trust);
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
