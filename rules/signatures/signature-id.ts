import { createHash } from "node:crypto";
import { sha256 } from "../catalog/keys.ts";

/** Names one act of signing one version. Without the private key, a signature cannot be given another id and still verify. */
export function signatureId(file: Uint8Array, signature: Uint8Array): string {
  return createHash("sha256").update(sha256(file)).update(fixedPartOf(signature)).digest("hex").slice(0, 32);
}

/**
 * An ECDSA signature is a DER sequence of two numbers, and anyone can negate the second. So only the first counts.
 * OpenSSL takes no other encoding of those, and an RSA or Ed25519 signature in only one form.
 */
function fixedPartOf(signature: Uint8Array): Uint8Array {
  const header = signature[1] === 0x81 ? 3 : 2;
  const isEcdsa = signature[0] === 0x30 && signature[header - 1] === signature.length - header;
  const [tag, length = 0] = signature.subarray(header);
  return isEcdsa && tag === 0x02 ? signature.subarray(header + 2, header + 2 + length) : signature;
}
