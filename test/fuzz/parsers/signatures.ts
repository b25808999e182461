import { generateKeyPairSync, sign } from "node:crypto";
import { parseChallenges } from "../../../clients/registry/challenge.ts";
import { nextQueryIn, parseManifest } from "../../../clients/registry/registry.ts";
import { checkFileSignatures, signatureIdsOf } from "../../../rules/approvals/file.ts";
import { identityFault } from "../../../rules/approvals/identity.ts";
import { checkBundleSignature, checkLegacySignature } from "../../../rules/approvals/image.ts";
import { keySigner } from "../../../rules/approvals/signers.ts";
import { sha256 } from "../../../rules/catalog/keys.ts";
import { cosignKeyFrom } from "../../../rules/signatures/cosign-key.ts";
import { signaturePredicate } from "../../../rules/signatures/signature.ts";
import { trustedRootFrom } from "../../../rules/signatures/trusted-root.ts";
import { digest } from "../../support/objects.ts";
import { mockSigstore } from "../../support/sigstore.ts";
import { asBytes, type Parser } from "./parser.ts";

const signer = generateKeyPairSync("ec", { namedCurve: "P-256" });
const publicPem = signer.publicKey.export({ type: "spki", format: "pem" });
const [signedFile, sigstore] = [Buffer.from("text"), await mockSigstore()];
const signers = [keySigner(cosignKeyFrom(Buffer.from(publicPem), "key")), sigstore.signer()];
const signatureOf = (bytes: Buffer) => sign("sha256", bytes, signer.privateKey).toString("base64");
const signature = signatureOf(signedFile);
const bundleOf = (content: object) => ({
  mediaType: "application/vnd.dev.sigstore.bundle.v0.3+json",
  verificationMaterial: { publicKey: { hint: "a" } },
  ...content,
});
const descriptor = { mediaType: "a/b", digest: digest("a"), size: 1, annotations: { a: "b" } };
const statement = { predicateType: signaturePredicate, subject: [{ digest: { sha256: "a".repeat(64) } }] };

function signedStatement(value: unknown) {
  const [payloadType, payload] = ["application/vnd.in-toto+json", asBytes(value)];
  const sig = signatureOf(Buffer.from(`DSSEv1 ${payloadType.length} ${payloadType} ${payload.length} ${payload}`));
  return bundleOf({ dsseEnvelope: { payloadType, payload: payload.toString("base64"), signatures: [{ sig }] } });
}

export const signatures: Record<string, Parser> = {
  "a registry's challenge": {
    seeds: ['Bearer realm="https://a/token",scope="a,\\"b", Basic realm=x'],
    parse: (bytes) => parseChallenges(String(bytes)),
  },
  "a registry's link to the next page": {
    seeds: ['</v2/a/referrers/b?n=1>; rel="prev", </v2/a/referrers/b?n=1&last=c>; rel="next"'],
    parse: (bytes) => nextQueryIn(String(bytes)),
  },
  "an image's manifest or index": {
    seeds: ["layers", "manifests"].map((list) => ({ schemaVersion: 2, [list]: [descriptor] })),
    parse: (value) => parseManifest(asBytes(value)),
  },
  "a cosign key": {
    seeds: [publicPem],
    parse: (bytes) => cosignKeyFrom(bytes, "key"),
  },
  "a file's signature": {
    seeds: [
      { base64Signature: signature },
      bundleOf({
        messageSignature: {
          messageDigest: { algorithm: "SHA2_256", digest: Buffer.from(sha256(signedFile), "hex").toString("base64") },
          signature,
        },
      }),
      await sigstore.signFile(signedFile, { timestamp: true }),
      await sigstore.signFileTheOldWay(signedFile),
    ],
    parse(value) {
      const file = { bytes: signedFile, signatures: [{ name: "a", bytes: asBytes(value) }] };
      return [checkFileSignatures(file, signers), signatureIdsOf(file)];
    },
  },
  "a trusted root": {
    seeds: [JSON.parse(JSON.stringify(sigstore.json))],
    parse: (value) => trustedRootFrom(asBytes(value), "root").hash,
  },
  "an identity": {
    seeds: ["^https://github\\.com/(a|b)/.+$", "^.+@example\\.com$"],
    parse: (bytes) => identityFault(String(bytes)) ?? "valid",
  },
  "an image's signature": {
    seeds: [signedStatement(statement), await sigstore.signDigest(digest("a"))],
    parse: (value) => checkBundleSignature(asBytes(value), digest("a"), signers),
  },
  "what an image's signature says": {
    seeds: [statement],
    parse: (value) => checkBundleSignature(asBytes(signedStatement(value)), digest("a"), signers),
  },
  "what an image's older signature says": {
    seeds: [
      { critical: { type: "cosign container image signature", image: { "docker-manifest-digest": digest("a") } } },
    ],
    parse: (value) =>
      checkLegacySignature(
        asBytes(value),
        { "dev.cosignproject.cosign/signature": signatureOf(asBytes(value)) },
        digest("a"),
        signers,
      ),
  },
};
