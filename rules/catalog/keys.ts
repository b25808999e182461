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
  const parsed = keys.map((key) =>
    ed25519("a key in the key list", () =>
      createPublicKey({ key: Buffer.from(key, "base64"), type: "spki", format: "der" }),
    ),
  );
  return new Map(parsed.map((key) => [keyIdOf(key), key]));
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
