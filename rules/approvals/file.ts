import * as z from "zod";
import { formatBytes, limits } from "../../schemas/limits.ts";
import type { FieldErrorDetail, Problem } from "../../schemas/problem.ts";
import type { Approval } from "../../schemas/records/signatures.ts";
import { sha256 } from "../catalog/keys.ts";
import { isKeyless } from "../signatures/keyless.ts";
import {
  bundleIn,
  isDigestOf,
  jsonIn,
  legacySignature,
  type Signature,
  signatureIn,
  signaturePredicate,
  statementIn,
} from "../signatures/signature.ts";
import { signatureId } from "../signatures/signature-id.ts";
import { printable } from "../text/printable.ts";
import type { TrustedSigner } from "./signers.ts";
import { verifySignature } from "./verify.ts";

export interface SignatureFile {
  /** Without its folder. */
  name: string;
  /** Cut one byte past the limit. */
  bytes: Uint8Array;
}

export interface SignedFile {
  bytes: Uint8Array;
  signatures?: readonly SignatureFile[];
}

const legacyFile = z.object({
  base64Signature: z.string(),
  cert: z.string().nullish(),
  rekorBundle: z.unknown().optional(),
});

/** A workflow's word that it made the file, as GitHub's artifact attestations give it. cosign takes that too. */
const provenancePredicate = "https://slsa.dev/provenance/v1";

const refuse = (message: string, remedy = "Sign it again with cosign sign-blob.") => ({ message, remedy });
const changed = refuse(
  "the file was changed after it was signed",
  "Even line endings count. Sign it again with cosign sign-blob.",
);

/** The approvals among a file's signatures, and what is wrong with each of the others. */
export function checkFileSignatures(
  { bytes, signatures = [] }: SignedFile,
  signers: readonly TrustedSigner[],
): { approvals: Approval[]; faults: Problem[] } {
  if (signatures.length > limits.signaturesPerFile) {
    const message = `the file has more signatures than the limit of ${limits.signaturesPerFile}`;
    return { approvals: [], faults: [refuse(message, "Delete those of its earlier versions.")] };
  }
  const [approvals, faults]: [Approval[], Problem[]] = [[], []];
  for (const { name, bytes: signature } of signatures) {
    const result = check(bytes, signature, signers);
    if (!("remedy" in result)) approvals.push(result);
    else if (signatures.length === 1) faults.push(result);
    else faults.push({ ...result, message: `by ${printable(name)}, ${result.message}` });
  }
  return { approvals, faults };
}

/** Whoever made them, and whether or not they are good. */
export function signatureIdsOf({ bytes, signatures = [] }: SignedFile): string[] {
  return signatures.slice(0, limits.signaturesPerFile).map((it) => {
    const signature = read(bytes, it.bytes);
    return signatureId(bytes, "remedy" in signature ? it.bytes : signature.bytes);
  });
}

function check(file: Uint8Array, bytes: Uint8Array, signers: readonly TrustedSigner[]): Approval | FieldErrorDetail {
  const signature = read(file, bytes);
  if ("remedy" in signature) return signature;
  const result = verifySignature(signature, signers);
  if (!result) {
    return refuse(
      signature.bundle
        ? "the file is signed by a key that is not trusted, or its signature is damaged"
        : "the file was changed after it was signed, or its key is not trusted",
      "Have one of the required signers sign it.",
    );
  }
  if ("remedy" in result) return result;
  return { name: result.signer.name, ...result.signed, signature: signatureId(file, signature.bytes) };
}

function read(file: Uint8Array, bytes: Uint8Array): Signature | FieldErrorDetail {
  if (bytes.length > limits.signatureFileBytes)
    return refuse(`its signature is larger than the limit of ${formatBytes(limits.signatureFileBytes)}`);
  const json = jsonIn(bytes);
  const legacy = legacyFile.safeParse(json).data;
  if (legacy) {
    const certificate = Buffer.from(legacy.cert ?? "", "base64").toString();
    return legacySignature({ signature: legacy.base64Signature, certificate, logEntry: legacy.rekorBundle }, file);
  }

  const bundle = bundleIn(json);
  if (!bundle) return refuse("its signature is not a Sigstore bundle");
  const signature = signatureIn(bundle, file);
  if (bundle.content.$case === "messageSignature")
    return isDigestOf(file, bundle.content.messageSignature.messageDigest.digest) ? signature : changed;

  const claim = statementIn(bundle);
  if (!claim || !isKeyless(signature) || ![signaturePredicate, provenancePredicate].includes(claim.predicateType))
    return refuse("an attestation is beside it, and not a signature");
  return claim.subjects.includes(sha256(file)) ? signature : changed;
}
