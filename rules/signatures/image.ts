import * as z from "zod";
import { bundleIn, jsonIn, signerOfBundle, signerOfBytes } from "./bundle.ts";
import type { CosignKey } from "./cosign-key.ts";

export const signaturePredicate = "https://sigstore.dev/cosign/sign/v1";

/** Why something stored beside an image does not prove it. The earlier tells the reader more. */
export const signatureFailures = ["other-image", "wrong-key", "attestation", "unsigned"] as const;
export type SignatureFailure = (typeof signatureFailures)[number];

/** The key that signed, or else the failure. */
export type SignatureResult = CosignKey | SignatureFailure;

const legacyPayload = z.object({
  critical: z.object({
    type: z.literal("cosign container image signature"),
    image: z.object({ "docker-manifest-digest": z.string() }),
  }),
});

const statement = z.object({
  predicateType: z.string(),
  subject: z.array(z.object({ digest: z.object({ sha256: z.string().optional() }) })),
});

export function checkLegacySignature(
  payload: Uint8Array,
  signature: string,
  digest: string,
  keys: readonly CosignKey[],
): SignatureResult {
  const claim = legacyPayload.safeParse(jsonIn(payload)).data;
  if (!claim) return "unsigned";
  const signer = signerOfBytes(payload, signature, keys);
  if (!signer) return "wrong-key";
  return claim.critical.image["docker-manifest-digest"] === digest ? signer : "other-image";
}

/** Attestations share the format, and say something about an image without vouching for it. */
export function checkBundleSignature(bytes: Uint8Array, digest: string, keys: readonly CosignKey[]): SignatureResult {
  const bundle = bundleIn(jsonIn(bytes));
  if (bundle?.content.$case !== "dsseEnvelope") return "unsigned";
  const { payloadType, payload } = bundle.content.dsseEnvelope;
  const claim = payloadType === "application/vnd.in-toto+json" && statement.safeParse(jsonIn(payload)).data;
  if (!claim) return "unsigned";
  if (claim.predicateType !== signaturePredicate) return "attestation";
  const signer = signerOfBundle(bundle, keys);
  if (!signer) return "wrong-key";
  return claim.subject.some((subject) => `sha256:${subject.digest.sha256}` === digest) ? signer : "other-image";
}
