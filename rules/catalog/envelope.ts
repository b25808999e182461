import * as crypto from "node:crypto";
import type * as z from "zod";
import { HallpassError } from "../../schemas/errors.ts";
import { envelope, type SignedType } from "../../schemas/records/envelope.ts";
import { quoted } from "../text/printable.ts";
import type { Keyring, Signer } from "./keys.ts";

/** A record whose signature has been checked. */
export interface Signed<T> {
  value: T;
  keyId: string;
  /** The envelope, for passing on. */
  bytes: Uint8Array;
}

export function sign<T>({ payloadType }: SignedType<T>, value: T, { keyId, privateKey }: Signer): Uint8Array {
  const payload = Buffer.from(JSON.stringify(value));
  const sig = crypto.sign(null, signedBytes(payloadType, payload), privateKey).toString("base64");
  return Buffer.from(
    JSON.stringify({ payloadType, payload: payload.toString("base64"), signatures: [{ keyid: keyId, sig }] }),
  );
}

/** Checks the signature before it reads the payload. Throws `invalid` or `untrusted`. */
export function verify<T>(type: SignedType<T>, bytes: Uint8Array, keyring: Keyring): Signed<T> {
  const { payloadType, payload: encoded, signatures } = parseJson(envelope, bytes, "a signed record");
  if (payloadType !== type.payloadType) {
    throw new HallpassError("invalid", `expected ${type.payloadType}, found ${quoted(payloadType)}`);
  }
  const payload = Buffer.from(encoded, "base64");
  const message = signedBytes(payloadType, payload);
  const signature = signatures.find(({ keyid, sig }) => {
    const key = keyring.get(keyid);
    return key !== undefined && crypto.verify(null, message, key, Buffer.from(sig, "base64"));
  });
  if (!signature) throw new HallpassError("untrusted", "no trusted key signed it");
  return { value: parseJson(type.schema, payload, payloadType), keyId: signature.keyid, bytes };
}

/** What `read` gives, or nothing if it finds its input invalid or untrusted. */
export function unlessRefused<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (error instanceof HallpassError) return undefined;
    throw error;
  }
}

/** A record's payload, with no check of its type or its signature. Throws `invalid`. */
export function uncheckedPayload(bytes: Uint8Array): Buffer {
  return Buffer.from(parseJson(envelope, bytes, "a signed record").payload, "base64");
}

/** DSSE's pre-authentication encoding. It binds the type, so that one kind of record cannot pass for another. */
function signedBytes(payloadType: string, payload: Buffer): Buffer {
  return Buffer.concat([Buffer.from(`DSSEv1 ${payloadType.length} ${payloadType} ${payload.length} `), payload]);
}

export function parseJson<T>(schema: z.ZodType<T>, bytes: Uint8Array, what: string): T {
  try {
    return schema.parse(JSON.parse(new TextDecoder().decode(bytes)));
  } catch (cause) {
    throw new HallpassError("invalid", `it is not ${what}`, { cause });
  }
}
