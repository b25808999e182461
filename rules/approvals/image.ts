import * as z from "zod";
import type { FieldErrorDetail } from "../../schemas/problem.ts";
import {
  bundleIn,
  jsonIn,
  legacySignature,
  type Signature,
  signatureIn,
  signaturePredicate,
  statementIn,
} from "../signatures/signature.ts";
import type { TrustedSigner } from "./signers.ts";
import { type Verified, verifySignature } from "./verify.ts";

/** Why something stored beside an image does not prove it. The earlier tells the reader more. */
export const signatureFailures = ["other-image", "keyless", "wrong-key", "attestation", "unsigned"] as const;

export type SignatureFailure =
  { is: Exclude<(typeof signatureFailures)[number], "keyless"> } | ({ is: "keyless" } & FieldErrorDetail);

export type SignatureResult = ({ is: "signed" } & Verified) | SignatureFailure;

const legacyPayload = z.object({
  critical: z.object({
    type: z.literal("cosign container image signature"),
    image: z.object({ "docker-manifest-digest": z.string() }),
  }),
});

const legacyTimestamp = z.object({ SignedRFC3161Timestamp: z.string() });

/** The signature is in the annotations of the layer that holds `payload`. */
export function checkLegacySignature(
  payload: Uint8Array,
  annotations: Record<string, string | undefined>,
  digest: string,
  signers: readonly TrustedSigner[],
): SignatureResult {
  const claim = legacyPayload.safeParse(jsonIn(payload)).data;
  const signature = annotations["dev.cosignproject.cosign/signature"];
  if (!claim || !signature) return { is: "unsigned" };
  const json = (name: string) => jsonIn(Buffer.from(annotations[`dev.sigstore.cosign/${name}`] ?? ""));
  const parts = {
    signature,
    certificate: annotations["dev.sigstore.cosign/certificate"],
    logEntry: json("bundle"),
    timestamp: legacyTimestamp.safeParse(json("rfc3161timestamp")).data?.SignedRFC3161Timestamp,
  };
  return check(legacySignature(parts, payload), claim.critical.image["docker-manifest-digest"] === digest, signers);
}

/** Attestations share the format, and say something about an image without vouching for it. */
export function checkBundleSignature(
  bytes: Uint8Array,
  digest: string,
  signers: readonly TrustedSigner[],
): SignatureResult {
  const bundle = bundleIn(jsonIn(bytes));
  const claim = bundle && statementIn(bundle);
  if (!claim) return { is: "unsigned" };
  if (claim.predicateType !== signaturePredicate) return { is: "attestation" };
  const isOfImage = claim.subjects.some((subject) => `sha256:${subject}` === digest);
  return check(signatureIn(bundle), isOfImage, signers);
}

function check(signature: Signature, isOfImage: boolean, signers: readonly TrustedSigner[]): SignatureResult {
  const result = verifySignature(signature, signers);
  if (!result) return { is: "wrong-key" };
  if ("remedy" in result) return { is: "keyless", ...result };
  return isOfImage ? { is: "signed", ...result } : { is: "other-image" };
}
