import { createPublicKey, type KeyObject, verify } from "node:crypto";
import { HallpassError } from "../../schemas/errors.ts";
import { keyIdOf } from "../catalog/keys.ts";
import { decodeText } from "../documents/decode.ts";
import { UnreadableFile } from "../documents/problems.ts";

export interface CosignKey {
  id: string;
  key: KeyObject;
}

const curves = ["prime256v1", "secp384r1", "secp521r1"];

/** `name` says where the bytes came from. */
export function cosignKeyFrom(bytes: Uint8Array, name: string): CosignKey {
  const refuse = (what: string) => new HallpassError("invalid", `${name} ${what}`);
  const keys = publicKeysIn(bytes, refuse);
  const [key] = keys;
  if (!key) throw refuse("is not a public key in PEM form. Give the .pub file from cosign generate-key-pair.");
  if (keys.length > 1) throw refuse("holds several keys. Put each in a file of its own.");
  if (!isSupported(key)) {
    throw refuse(
      "is a kind of key that Hallpass cannot check. Use ECDSA P-256, P-384 or P-521, Ed25519, or RSA of 2,048 bits or more.",
    );
  }
  // A curve's point can be written in two ways, and one key must not count as two approvers.
  const canonical = createPublicKey({ key: key.export({ format: "jwk" }), format: "jwk" });
  return { id: keyIdOf(canonical), key };
}

function isSupported({ asymmetricKeyType: type, asymmetricKeyDetails = {} }: KeyObject): boolean {
  const { namedCurve = "", modulusLength = 0 } = asymmetricKeyDetails;
  return type === "ed25519" || curves.includes(namedCurve) || (type === "rsa" && modulusLength >= 2048);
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

/** The hashes that cosign signs with. Only a bundle for a file says which it was. */
export const hashes = ["sha256", "sha384", "sha512"] as const;

export function isSignedWith(key: KeyObject, { message, bytes }: { message: Uint8Array; bytes: Uint8Array }): boolean {
  return (key.asymmetricKeyType === "ed25519" ? [null] : hashes).some((hash) => verify(hash, message, key, bytes));
}
