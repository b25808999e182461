import { createHash, generateKeyPairSync, sign } from "node:crypto";
import { keySigner } from "../../rules/approvals/signers.ts";
import { cosignKeyFrom } from "../../rules/signatures/cosign-key.ts";

export const keyKinds = {
  "P-256": ["ec", { namedCurve: "P-256" }],
  "P-384": ["ec", { namedCurve: "P-384" }],
  "P-521": ["ec", { namedCurve: "P-521" }],
  Ed25519: ["ed25519", {}],
  RSA: ["rsa", { modulusLength: 2048 }],
};

/** A key that signs as cosign does, in a fraction of its time. The real program is in `registry.ts`. */
export function approver(name: string, kind = "P-256") {
  const { publicKey, privateKey } = generateKeyPairSync(...keyKinds[kind]);
  const pem = publicKey.export({ type: "spki", format: "pem" });
  const signer = keySigner(cosignKeyFrom(Buffer.from(pem), name), name);
  const signBytes = (text, hash = "sha256") => sign(kind === "Ed25519" ? null : hash, Buffer.from(text), privateKey);
  return {
    name,
    pem,
    signer,
    privateKey,
    signBytes,
    sign: (text, hash = "sha256") => JSON.stringify(keyedBundle(text, signBytes(text, hash), hash)),
  };
}

export function keyedBundle(text, signature: Buffer, hash = "sha256") {
  const messageDigest = {
    algorithm: hash.replace("sha", "SHA2_"),
    digest: createHash(hash).update(text).digest("base64"),
  };
  return {
    mediaType: "application/vnd.dev.sigstore.bundle.v0.3+json",
    verificationMaterial: { publicKey: { hint: "a" } },
    messageSignature: { messageDigest, signature: signature.toString("base64") },
  };
}

const orders = {
  "P-256": 0xffffffff00000000ffffffffffffffffbce6faada7179e84f3b9cac2fc632551n,
  "P-384": 0xffffffffffffffffffffffffffffffffffffffffffffffffc7634d81f4372ddf581a0db248b0a77aecec196accc52973n,
  "P-521": (1n << 521n) - 0x5ae79787c40d069948033feb708f65a2fc44a36477663b851449048e16ec79bf7n,
};

/** The other ECDSA signature that anyone can make from one. */
export function negated(signature: Buffer, kind = "P-256") {
  const rest = signature.subarray(signature[1] === 0x81 ? 3 : 2);
  const [r, s] = [rest.subarray(0, 2 + rest[1]), rest.subarray(4 + rest[1])];
  const hex = (orders[kind] - BigInt(`0x${s.toString("hex")}`)).toString(16);
  const other = Buffer.from(hex.length % 2 ? `0${hex}` : /^[89a-f]/.test(hex) ? `00${hex}` : hex, "hex");
  const body = Buffer.concat([r, Buffer.from([2, other.length]), other]);
  return Buffer.concat([Buffer.from(body.length < 128 ? [0x30, body.length] : [0x30, 0x81, body.length]), body]);
}

/** What can be made of a P-256 bundle without its key. Each still verifies. */
export function reencodings(bundle: string) {
  const json = JSON.parse(bundle);
  const signature = Buffer.from(json.messageSignature.signature, "base64");
  const withSignature = (text) =>
    JSON.stringify({ ...json, messageSignature: { ...json.messageSignature, signature: text } });
  return {
    "as it was": bundle,
    indented: JSON.stringify(json, null, 4),
    "with another hint": JSON.stringify({ ...json, verificationMaterial: { publicKey: { hint: "b" } } }),
    "in the older layout": JSON.stringify({ base64Signature: signature.toString("base64") }),
    "in base64url": withSignature(signature.toString("base64url")),
    negated: withSignature(negated(signature).toString("base64")),
  };
}
