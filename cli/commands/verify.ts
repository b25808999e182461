import "../process/short-run.ts";
import { digestsByEntry, isImageOf } from "../../rules/allowlist/listed-digests.ts";
import { approversOf } from "../../rules/approvals/quorum.ts";
import { describeGrants } from "../../rules/diff/diff.ts";
import { isSignatureFile } from "../../rules/documents/file-names.ts";
import { asWarning } from "../../rules/documents/problems.ts";
import { Budget } from "../../rules/patterns/budget.ts";
import { printable, truncateList } from "../../rules/text/printable.ts";
import { sayOnceInFull, type Warning } from "../../rules/text/warnings.ts";
import { breadthOf, describeSelection } from "../../rules/tracing/selection.ts";
import { type CheckedDocument, holdsNoAllowlist, isHallpassDocument } from "../../rules/upload/check-file.ts";
import type { VerificationResult } from "../../rules/upload/verification.ts";
import { HallpassError } from "../../schemas/errors.ts";
import { uploadLimits } from "../../schemas/limits.ts";
import type { VerifiedImage } from "../../schemas/records/catalog.ts";
import type { Approver } from "../../schemas/records/signatures.ts";
import type { TrustOptions } from "../allowlists/trust-options.ts";
import { createVerifier } from "../allowlists/verifier.ts";
import { describeProblems, warningsOf } from "../files/problems.ts";
import { readInputs, shownPath } from "../files/read.ts";
import { type OutputFormat, print, printJson, warnOnce } from "../output/print.ts";
import { type ExitStatus, exitStatus } from "../process/exit-status.ts";

interface VerifyOptions extends TrustOptions {
  output: OutputFormat;
}

interface Result extends Omit<CheckedDocument, "locate" | "warnings"> {
  warnings: Warning[];
  images: VerifiedImage[];
  approvedBy: Approver[];
  path: string;
  /** What an allowlist grants, in plain words. */
  grants?: string[];
}

export async function verify(paths: string[], { output, ...trust }: VerifyOptions): Promise<ExitStatus> {
  const verifyFile = await createVerifier(trust, Date.now());
  const results: Result[] = [];
  // A shell's `dir/*` names the signatures too.
  const documents = paths.filter((path) => !isSignatureFile(path));
  for await (const file of readInputs(documents, uploadLimits.bytes))
    results.push(...resultsFor(file.path, await verifyFile(file)));
  if (results.length === 0) {
    throw new HallpassError(
      "invalid",
      `${paths.map(shownPath).join(", ")}: no .yaml, .yml or .json file found. Check the path.`,
    );
  }
  warnOfSharedNames(results);

  if (output === "json") printJson(results.map(asJson));
  else {
    for (const result of results) printResult(result);
    warnOnce(results.flatMap(({ warnings }) => warnings));
  }
  return results.some(({ errors }) => errors.length > 0) ? exitStatus.refused : exitStatus.success;
}

/** A fault of the whole file counts against each of its documents, or stands alone if it has none of ours. */
function resultsFor(path: string, checked: VerificationResult): Result[] {
  const approvedBy = approversOf(checked);
  if (checked.documents.some(isHallpassDocument)) {
    const budget = new Budget();
    return checked.documents.map((document) => ({
      ...document,
      grants: document.allowlist && describeGrants(document.allowlist, budget),
      path,
      approvedBy,
      images: imagesOf(document, checked.images),
      errors: [...checked.errors, ...document.errors],
      warnings: warningsOf(path, document.warnings),
    }));
  }
  const errors = checked.errors.length > 0 ? checked.errors : [holdsNoAllowlist(checked)];
  return [{ path, kind: undefined, name: undefined, errors, warnings: [], images: [], approvedBy }];
}

function imagesOf({ allowlist }: CheckedDocument, verified: VerifiedImage[]): VerifiedImage[] {
  const listed = allowlist ? digestsByEntry(allowlist).flatMap(({ digests }) => digests) : [];
  return verified.filter((image) => listed.some((it) => isImageOf(it, image)));
}

/** Both files are valid, and may be meant for different clusters. */
function warnOfSharedNames(results: Result[]): void {
  const firstFiles = new Map<string, string>();
  for (const { allowlist, path, warnings } of results) {
    if (!allowlist) continue;
    const earlier = firstFiles.get(allowlist.name);
    if (earlier === undefined) firstFiles.set(allowlist.name, path);
    else {
      const message = `${shownPath(earlier)} has this name too, and a cluster installs only one`;
      const problem = { field: "metadata.name", message, remedy: "Rename one, if a cluster needs both." };
      warnings.unshift({ ...asWarning(shownPath(path), problem), topic: "shared name" });
    }
  }
}

function asJson({ path, kind, name, errors, warnings, approvedBy, images, policy, grants }: Result) {
  return {
    file: path,
    kind: kind ?? null,
    name: name ?? null,
    ok: errors.length === 0,
    errors: describeProblems(path, errors),
    warnings: sayOnceInFull(warnings),
    signedBy: approvedBy[0]?.signedBy ?? null,
    approvedBy,
    images,
    grants,
    selects: policy && breadthOf(policy.selection),
  };
}

function printResult(result: Result): void {
  const { path, kind, name, errors, approvedBy, images, grants = [], policy, spec } = result;
  if (!isHallpassDocument(result)) return;
  const subject = printable([kind, name].filter(Boolean).join(" "), 400) || "the file";
  print(
    `${shownPath(path)}: ${subject} is ${errors.length > 0 ? "refused" : "valid"}.`,
    ...describeProblems(path, errors).map((error) => `  ${error}`),
    ...grants.map((grant) => `  ${grant}`),
    ...(policy
      ? [`  It selects ${describeSelection(policy.selection)}${policy.isMonitoring ? ", in monitor mode" : ""}.`]
      : []),
    ...(spec
      ? [
          `  Its devices are ${truncateList(
            spec.devices.map(({ name }) => name),
            20,
          ).join(", ")}.`,
        ]
      : []),
    ...approvedBy.map((it) => `  The file is signed by ${describeSigner(it.signedBy, it.issuer)}.`),
    ...images.map(({ repository, digest, signedBy, certificate }) => {
      const signed = signedBy ? `, signed by ${describeSigner(signedBy, certificate?.issuer)}` : "";
      return `  ${repository}@${digest} exists${signed}.`;
    }),
  );
}

function describeSigner(signedBy: string, issuer: string | undefined): string {
  return issuer ? printable(`${signedBy}, of the issuer ${issuer}`, 1000) : `the key ${signedBy}`;
}
