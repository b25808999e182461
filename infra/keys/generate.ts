import { createPublicKey, generateKeyPairSync, type KeyObject, type KeyPairSyncResult, randomBytes } from "node:crypto";
import { sign } from "../../rules/catalog/envelope.ts";
import { exportPublicKey, signerFrom } from "../../rules/catalog/keys.ts";
import { records } from "../../schemas/nats/records.ts";

export function generateSigningKey(): KeyPairSyncResult<string, string> {
  return generateKeyPairSync("ed25519", {
    publicKeyEncoding: { type: "spki", format: "pem" },
    privateKeyEncoding: { type: "pkcs8", format: "pem" },
  });
}

/** The root key's one job. A key that is text is in PEM form. */
export function signKeyList(
  rootPrivateKey: string,
  pipelineKeys: readonly (string | KeyObject)[],
  generation: number,
): Uint8Array {
  const keys = pipelineKeys.map((key) => exportPublicKey(typeof key === "string" ? createPublicKey(key) : key));
  return sign(records.keyList, { generation, keys }, signerFrom(rootPrivateKey, "the root key"));
}

export function createPassword(): string {
  return randomBytes(24).toString("hex");
}

/** How the pipeline's configuration names a cluster's report key. Either half of it will do. */
export function reportKeyOf(pem: string): string {
  return exportPublicKey(createPublicKey(pem));
}
