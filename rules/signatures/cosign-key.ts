import { createPublicKey, type KeyObject } from "node:crypto";
import { HallpassError } from "../../schemas/errors.ts";
import { keyIdOf } from "../catalog/keys.ts";
import { decodeText } from "../documents/decode.ts";
import { UnreadableFile } from "../documents/problems.ts";

export interface CosignKey {
  id: string;
  key: KeyObject;
}

/** `name` says where the bytes came from. */
export function cosignKeyFrom(bytes: Uint8Array, name: string): CosignKey {
  const refuse = (what: string) => new HallpassError("invalid", `${name} ${what}`);
  const keys = publicKeysIn(bytes, refuse);
  const [key] = keys;
  if (!key) throw refuse("is not a public key in PEM form. Give the .pub file from cosign generate-key-pair.");
  if (keys.length > 1) throw refuse("holds several keys. Put each in a file of its own.");

  const { namedCurve, modulusLength = 0 } = key.asymmetricKeyDetails ?? {};
  if (namedCurve !== "prime256v1" && !(key.asymmetricKeyType === "rsa" && modulusLength >= 2048)) {
    throw refuse("is a kind of key that Hallpass cannot check. Use ECDSA P-256, or RSA of 2,048 bits or more.");
  }
  return { id: keyIdOf(key), key };
}

function publicKeysIn(bytes: Uint8Array, refuse: (what: string) => Error): KeyObject[] {
  try {
    return [...decodeText(bytes).matchAll(/-----BEGIN PUBLIC KEY-----([^-]*)-----END/g)].map(([, body = ""]) =>
      createPublicKey({ key: Buffer.from(body, "base64"), format: "der", type: "spki" }),
    );
  } catch (error) {
    if (error instanceof UnreadableFile) throw refuse(`cannot be read: ${error.message}`);
    return [];
  }
}
