import type { Bundle } from "@sigstore/bundle";
import type { X509Certificate } from "@sigstore/core";
import { type SignedEntity, toSignedEntity, VerificationError, Verifier } from "@sigstore/verify";
import type { SignedBy } from "../../schemas/records/signatures.ts";
import { Certificate, keyOf } from "./certificate.ts";
import { isSignedWith } from "./cosign-key.ts";
import { isDigestOf, type Signature } from "./signature.ts";
import type { Authority, TrustedRoot } from "./trusted-root.ts";

const signAgain = "Have it signed again.";
const uploadToLog = "Have it signed again, with cosign's default of uploading to the transparency log.";
const checkRoot =
  "If the signer uses a private Sigstore, give its trusted root. Otherwise run hallpass trusted-root refresh.";

const faults = {
  bad: { message: "its signature is bad: it is damaged, or was made for other content", remedy: signAgain },
  unreadable: { message: "its signature's certificate, log entry or timestamp is damaged", remedy: signAgain },
  authority: { message: "its signature's certificate is from an authority that is not trusted", remedy: checkRoot },
  undated: {
    message: "its signature has neither a dated log entry nor a timestamp, so nothing shows when it was made",
    remedy: uploadToLog,
  },
  unlogged: { message: "its signature is not in the transparency log", remedy: uploadToLog },
  expired: {
    message: "its signature's certificate had expired, or was not yet valid, when the signature was made",
    remedy: signAgain,
  },
  unlisted: { message: "its signature's certificate is in no certificate log that is trusted", remedy: checkRoot },
  log: { message: "its signature's log entry is bad, or is from a log that is not trusted", remedy: checkRoot },
  timestamp: {
    message: "its signature's timestamp is bad, or is from an authority that is not trusted",
    remedy: checkRoot,
  },
} as const;

type KeylessFault = (typeof faults)[keyof typeof faults];

/** Each costs a verification of the whole chain. cosign writes one or two. */
const maxWitnesses = 8;

export function isKeyless(signature: Signature): signature is Required<Signature> {
  return signature.bundle !== undefined && signature.bundle.verificationMaterial.content.$case !== "publicKey";
}

/** Who made a signature, by its certificate. It does not ask whether they are trusted, and makes no call. */
export function verifyKeyless(signature: Required<Signature>, root: TrustedRoot): Required<SignedBy> | KeylessFault {
  try {
    const entity = entityOf(signature);
    if (entity.key.$case !== "certificate" || entity.timestamps.length + entity.tlogEntries.length > maxWitnesses)
      return faults.unreadable;
    const certificate = new Certificate(entity.key.certificate.root);
    return verifyEntity({ ...entity, key: { $case: "certificate", certificate } }, certificate, root);
  } catch {
    return faults.unreadable;
  }
}

function verifyEntity(
  entity: SignedEntity,
  leaf: X509Certificate,
  root: TrustedRoot,
): Required<SignedBy> | KeylessFault {
  let failure: unknown;
  const issuedAt = leaf.notBefore.getTime();
  const authorities = root.authorities.filter((it) => it.wasIssuing(issuedAt));
  for (const authority of authorities) {
    try {
      const { subjectAlternativeName, extensions } = verifierFor(authority, root).verify(entity).identity ?? {};
      if (!subjectAlternativeName || !extensions?.issuer) return faults.unreadable;
      const certificate = { issuer: extensions.issuer, authority: authority.id, issuedAt };
      return { signedBy: subjectAlternativeName, certificate };
    } catch (error) {
      if (authority.certChain.some((issuer) => leaf.verify(issuer))) failure = error;
    }
  }
  return faultOf(failure, entity, leaf);
}

/** As cosign does, it needs each kind of log that this Sigstore has, and a date from the log or a timestamp. */
function verifierFor(authority: Authority, { material }: TrustedRoot): Verifier {
  const [tlogThreshold, ctlogThreshold] = [material.tlogs, material.ctlogs].map(({ length }) => Math.min(length, 1));
  return new Verifier(
    { ...material, certificateAuthorities: [authority] },
    { timestampThreshold: 1, tlogThreshold, ctlogThreshold },
  );
}

/** The library knows only SHA-256 for an envelope, and not that a log may hold the hash of one's signed form. */
function entityOf(signature: Required<Signature>): SignedEntity {
  const { bundle, bytes, message } = signature;
  return {
    ...toSignedEntity(bundle),
    signature: {
      signature: bytes,
      compareSignature: (logged) => logged.equals(bytes),
      compareDigest: (logged) => isDigestOf(message, logged) || isDigestOfPayload(bundle, logged),
      verifySignature: (key) => isSignedWith(key, signature),
    },
  };
}

function isDigestOfPayload({ content }: Bundle, digest: Buffer): boolean {
  return content.$case === "dsseEnvelope" && isDigestOf(content.dsseEnvelope.payload, digest);
}

/** `failure` is the library's, under the authority that issued the certificate. There is none if no authority did. */
function faultOf(
  failure: unknown,
  { signature, timestamps, tlogEntries }: SignedEntity,
  leaf: X509Certificate,
): KeylessFault {
  if (!signature.verifySignature(keyOf(leaf))) return faults.bad;
  if (failure === undefined) return faults.authority;
  if (!(failure instanceof VerificationError)) return faults.unreadable;
  if (failure.code.startsWith("TLOG_")) return tlogEntries.length > 0 ? faults.log : faults.unlogged;
  if (failure.code === "TIMESTAMP_ERROR")
    return timestamps.some(({ $case }) => $case === "timestamp-authority") ? faults.timestamp : faults.undated;
  return failure.message.includes("SCT") ? faults.unlisted : faults.expired;
}
