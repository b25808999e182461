import { createHash, createPrivateKey, createPublicKey, type KeyObject } from "node:crypto";
import { HallpassError } from "../../schemas/errors.ts";
import type { KeyList } from "../../schemas/records/catalog.ts";

/** Public keys, by their ids. */
export type Keyring = ReadonlyMap<string, KeyObject>;

export interface TrustMaterial {
  root: Keyring;
  /** The pipeline's keys, from a list that the root signed. */
  keyring: Keyring;
}

export interface Signer {
  keyId: string;
  privateKey: KeyObject;
}

export function sha256(data: string | Uint8Array): string {
  return createHash("sha256").update(data).digest("hex");
}

export function exportPublicKey(key: KeyObject): string {
  return key.export({ type: "spki", format: "der" }).toString("base64");
}

export function keyIdOf(publicKey: KeyObject): string {
  return sha256(publicKey.export({ type: "spki", format: "der" })).slice(0, 32);
}

export function keyringOf({ keys }: Pick<KeyList, "keys">): Keyring {
  return new Map(keys.map(identified));
}

/** The SPKI form of every Ed25519 key is this, and then the key's 32 bytes. */
const spkiPrefix = Buffer.from("302a300506032b6570032100", "hex");

/** OpenSSL takes longer to read and write DER than to check a signature, and a fleet has a key for each cluster. */
function identified(text: string): [string, KeyObject] {
  const der = Buffer.from(text, "base64");
  const key = ed25519("a key in the key list", () => {
    if (!der.subarray(0, spkiPrefix.length).equals(spkiPrefix)) throw new Error("it has another algorithm or form");
    const x = der.subarray(spkiPrefix.length).toString("base64url");
    return createPublicKey({ key: { kty: "OKP", crv: "Ed25519", x }, format: "jwk" });
  });
  return [sha256(der).slice(0, 32), key];
}

/** `name` says where the PEM text came from. */
export function rootKeyring(pem: string, name: string): Keyring {
  if (pem.includes("PRIVATE KEY")) {
    throw new HallpassError(
      "invalid",
      `${name} holds a private key. Keep the root key offline, and give its public half.`,
    );
  }
  const key = ed25519(name, () => createPublicKey(pem));
  return new Map([[keyIdOf(key), key]]);
}

export function signerFrom(pem: string, name: string): Signer {
  const privateKey = ed25519(name, () => createPrivateKey(pem));
  return { keyId: keyIdOf(createPublicKey(privateKey)), privateKey };
}

function ed25519(name: string, parse: () => KeyObject): KeyObject {
  let cause: unknown;
  try {
    const key = parse();
    if (key.asymmetricKeyType === "ed25519") return key;
  } catch (error) {
    cause = error;
  }
  throw new HallpassError("invalid", `${name} is not an Ed25519 key of the kind needed here, in PEM form.`, { cause });
}
