import { createHash } from "node:crypto";
import { type Bundle, bundleFromJSON } from "@sigstore/bundle";
import { dsse } from "@sigstore/core";
import * as z from "zod";
import { decodeText } from "../documents/decode.ts";
import { hashes } from "./cosign-key.ts";

/** A signature in any of cosign's formats. Nothing in it has been checked. */
export interface Signature {
  bytes: Buffer;
  /** What it signs. */
  message: Buffer;
  /** Only a keyless signature needs this, for its certificate, log entries and timestamps. */
  bundle?: Bundle;
}

/** How cosign wrote a signature before bundles. Each field is base64 but `certificate`, which is PEM. */
interface Legacy {
  signature: string;
  certificate?: string;
  logEntry?: unknown;
  timestamp?: string;
}

export const signaturePredicate = "https://sigstore.dev/cosign/sign/v1";

const statement = z.object({
  predicateType: z.string(),
  subject: z.array(z.object({ digest: z.object({ sha256: z.string().optional() }) })),
});

const legacyLogEntry = z.object({
  SignedEntryTimestamp: z.string(),
  Payload: z.object({ body: z.string(), integratedTime: z.int(), logIndex: z.int(), logID: z.string() }),
});

export function jsonIn(bytes: Uint8Array): unknown {
  return unlessThrown(() => JSON.parse(decodeText(bytes)));
}

export function bundleIn(json: unknown): Bundle | undefined {
  return unlessThrown(() => bundleFromJSON(json));
}

/** `subject` is what a bundle signs unless it has an envelope. */
export function signatureIn(bundle: Bundle, subject: Uint8Array = Buffer.alloc(0)): Signature {
  const { content } = bundle;
  if (content.$case === "messageSignature")
    return { bytes: content.messageSignature.signature, message: Buffer.from(subject), bundle };
  const { payloadType, payload, signatures } = content.dsseEnvelope;
  return { bytes: signatures[0]?.sig ?? Buffer.alloc(0), message: dsse.preAuthEncoding(payloadType, payload), bundle };
}

/** What a bundle's envelope says, and the SHA-256 of each thing that it says it of. */
export function statementIn({ content }: Bundle): { predicateType: string; subjects: string[] } | undefined {
  if (content.$case !== "dsseEnvelope" || content.dsseEnvelope.payloadType !== "application/vnd.in-toto+json")
    return undefined;
  const claim = statement.safeParse(jsonIn(content.dsseEnvelope.payload)).data;
  return claim && { ...claim, subjects: claim.subject.flatMap(({ digest }) => digest.sha256 ?? []) };
}

/** A keyless one is given the bundle that cosign would write today, so that there is one way to verify both. */
export function legacySignature({ signature, certificate, logEntry, timestamp }: Legacy, of: Uint8Array): Signature {
  const plain = { bytes: Buffer.from(signature, "base64"), message: Buffer.from(of) };
  const [, rawBytes] = /-----BEGIN CERTIFICATE-----([^-]*)-----END/.exec(certificate ?? "") ?? [];
  if (rawBytes === undefined) return plain;
  const entry = legacyLogEntry.safeParse(logEntry).data;
  const bundle = bundleIn({
    mediaType: "application/vnd.dev.sigstore.bundle+json;version=0.1",
    messageSignature: { signature, messageDigest: { digest: createHash("sha256").update(of).digest("base64") } },
    verificationMaterial: {
      certificate: { rawBytes },
      tlogEntries: entry ? [logEntryOf(entry)] : [],
      timestampVerificationData: { rfc3161Timestamps: timestamp ? [{ signedTimestamp: timestamp }] : [] },
    },
  });
  return { ...plain, bundle };
}

function logEntryOf({ SignedEntryTimestamp, Payload }: z.infer<typeof legacyLogEntry>) {
  return {
    logIndex: Payload.logIndex,
    logId: { keyId: Buffer.from(Payload.logID, "hex").toString("base64") },
    kindVersion: { kind: "hashedrekord", version: "0.0.1" },
    integratedTime: Payload.integratedTime,
    inclusionPromise: { signedEntryTimestamp: SignedEntryTimestamp },
    canonicalizedBody: Payload.body,
  };
}

export function isDigestOf(message: Uint8Array, digest: Buffer): boolean {
  return hashes.some((hash) => createHash(hash).update(message).digest().equals(digest));
}

function unlessThrown<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}
