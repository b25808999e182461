import { createHash, generateKeyPairSync, sign } from "node:crypto";
import { dsse } from "@sigstore/core";
import { initializeCA, initializeCTLog, initializeTLog, initializeTSA } from "@sigstore/mock";
import { identitySigner } from "../../rules/approvals/signers.ts";
import { signaturePredicate } from "../../rules/signatures/signature.ts";
import { trustedRootFrom } from "../../rules/signatures/trusted-root.ts";

export const issuer = "https://token.actions.githubusercontent.com";
export const workflow = "https://github.com/example/passes/.github/workflows/release.yaml@refs/heads/main";

const [epoch, rekorUrl] = [new Date("2026-01-15T12:00:00Z"), "https://rekor.example"];
const p256 = () => generateKeyPairSync("ec", { namedCurve: "P-256" });
const base64 = (bytes) => Buffer.from(bytes).toString("base64");
const fromHex = (hex: string) => base64(Buffer.from(hex, "hex"));
const sha256 = (bytes) => createHash("sha256").update(bytes).digest();
const pem = (der) =>
  `-----BEGIN CERTIFICATE-----\n${base64(der).replace(/.{64}/g, "$&\n")}\n-----END CERTIFICATE-----\n`;

/** A Sigstore of @sigstore/mock's making, with no server. Its clock stands still unless a signature says otherwise. */
export async function mockSigstore() {
  const [caKey, ctKey, logKey, tsaKey] = [p256(), p256(), p256(), p256()];
  // The mock dates its authorities' own certificates by the real clock.
  const now = Math.ceil(Date.now() / 1000) * 1000 + 1000;
  const ctLog = await initializeCTLog(ctKey, new Date(now));
  const ca = await initializeCA(caKey, ctLog, new Date(now));
  const unlistedCa = await initializeCA(caKey, undefined, new Date(now));
  const tsaClock = new Date(now);
  const tsa = await initializeTSA(tsaKey, tsaClock);
  const logOf = (key, baseUrl) => {
    const rawBytes = key.publicKey.export({ type: "spki", format: "der" });
    const publicKey = { rawBytes: base64(rawBytes), keyDetails: "PKIX_ECDSA_P256_SHA_256", validFor: { start: epoch } };
    return { baseUrl, hashAlgorithm: "SHA2_256", publicKey, logId: { keyId: base64(sha256(rawBytes)) } };
  };
  const chainOf = (...certificates) => ({
    certChain: { certificates: certificates.map((it) => ({ rawBytes: base64(it) })) },
    validFor: { start: epoch },
  });
  const json = {
    mediaType: "application/vnd.dev.sigstore.trustedroot+json;version=0.1",
    certificateAuthorities: [chainOf(ca.rootCertificate)],
    tlogs: [logOf(logKey, rekorUrl)],
    ctlogs: [logOf(ctKey, "https://ctfe.example")],
    timestampAuthorities: [chainOf(tsa.intCertificate, tsa.rootCertificate)],
  };
  const rootOf = (fields = {}) => trustedRootFrom(Buffer.from(JSON.stringify({ ...json, ...fields })), "root");

  /** `lateMs` is how long after the certificate's issue the log and the timestamp authority see it. */
  async function signBytes(
    message,
    { as = workflow, by = issuer, log = true, timestamp = false, certificateLog = true, lateMs = 0 },
    bodyOf,
  ) {
    const key = p256();
    const certificate = await (certificateLog ? ca : unlistedCa).issueCertificate({
      publicKey: key.publicKey.export({ type: "spki", format: "der" }),
      subjectAltName: as,
      extensions: [{ oid: "1.3.6.1.4.1.57264.1.8", value: by }],
    });
    const signature = sign("sha256", message, key.privateKey);
    const rekor = await initializeTLog(rekorUrl, logKey, new Date(now + lateMs));
    const body = bodyOf(base64(signature), base64(pem(certificate)));
    const [entry] = log ? Object.values(await rekor.log(body)) : [];
    tsaClock.setTime(now + lateMs);
    const request = { hashAlgorithmOID: "2.16.840.1.101.3.4.2.1", nonce: 1, policyOID: "1.3.6.1.4.1.57264.2" };
    const stamp = timestamp && base64(await tsa.timestamp({ ...request, artifactHash: sha256(signature) }));
    return { certificate, signature: base64(signature), entry, body, stamp };
  }

  const signBlob = (bytes, options) =>
    signBytes(Buffer.from(bytes), options, (content, certificate) => ({
      apiVersion: "0.0.1",
      kind: "hashedrekord",
      spec: {
        data: { hash: { algorithm: "sha256", value: sha256(bytes).toString("hex") } },
        signature: { content, publicKey: { content: certificate } },
      },
    }));

  return {
    json,
    rootOf,
    signer: (fields = {}, root = rootOf()) => identitySigner({ identity: workflow, issuer, ...fields }, root),

    /** As `cosign sign-blob --bundle` writes it. */
    async signFile(bytes, options = {}) {
      const signed = await signBlob(bytes, options);
      const messageDigest = { algorithm: "SHA2_256", digest: base64(sha256(bytes)) };
      return bundleOf(signed, { messageSignature: { messageDigest, signature: signed.signature } });
    },

    /** As cosign 2 wrote it. */
    async signFileTheOldWay(bytes, options = {}) {
      const { signature, certificate, entry } = await signBlob(bytes, options);
      return { base64Signature: signature, cert: base64(pem(certificate)), rekorBundle: entry && oldEntryOf(entry) };
    },

    /** A statement about a digest, as `cosign sign` makes for an image. */
    async signDigest(digest: string, { predicateType = signaturePredicate, ...options } = {}) {
      const subject = [{ digest: { sha256: digest.replace("sha256:", "") } }];
      const payload = Buffer.from(JSON.stringify({ _type: "https://in-toto.io/Statement/v1", subject, predicateType }));
      const payloadType = "application/vnd.in-toto+json";
      const signed = await signBytes(dsse.preAuthEncoding(payloadType, payload), options, (signature, verifier) => ({
        apiVersion: "0.0.1",
        kind: "dsse",
        spec: {
          payloadHash: { algorithm: "sha256", value: sha256(payload).toString("hex") },
          signatures: [{ signature, verifier }],
        },
      }));
      const dsseEnvelope = { payloadType, payload: base64(payload), signatures: [{ sig: signed.signature }] };
      return bundleOf(signed, { dsseEnvelope });
    },

    /** The parts of an image's older signature, by the options of `cosign attach signature`. */
    async signDigestTheOldWay(digest: string, options = {}) {
      const image = { "docker-manifest-digest": digest };
      const payload = JSON.stringify({ critical: { type: "cosign container image signature", image } });
      const { signature, certificate, entry, stamp } = await signBlob(payload, options);
      return {
        payload,
        signature,
        certificate: pem(certificate),
        "rekor-response": entry && JSON.stringify({ rekorBundle: oldEntryOf(entry) }),
        tsr: stamp && Buffer.from(stamp, "base64"),
      };
    },
  };
}

function oldEntryOf({ verification, ...Payload }) {
  return { SignedEntryTimestamp: verification.signedEntryTimestamp, Payload };
}

function bundleOf({ certificate, entry, body, stamp }, content) {
  const proof = entry?.verification.inclusionProof;
  const logged = entry && {
    logIndex: String(entry.logIndex),
    logId: { keyId: fromHex(entry.logID) },
    kindVersion: { kind: body.kind, version: body.apiVersion },
    integratedTime: String(entry.integratedTime),
    inclusionPromise: { signedEntryTimestamp: entry.verification.signedEntryTimestamp },
    inclusionProof: { ...proof, rootHash: fromHex(proof.rootHash), checkpoint: { envelope: proof.checkpoint } },
    canonicalizedBody: entry.body,
  };
  return {
    mediaType: "application/vnd.dev.sigstore.bundle.v0.3+json",
    verificationMaterial: {
      certificate: { rawBytes: base64(certificate) },
      tlogEntries: logged ? [logged] : [],
      timestampVerificationData: { rfc3161Timestamps: stamp ? [{ signedTimestamp: stamp }] : [] },
    },
    ...content,
  };
}
