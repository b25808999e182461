import { createPublicKey, generateKeyPairSync } from "node:crypto";
import { seal } from "../../rules/catalog/envelope.ts";
import { exportPublicKey, signerFrom } from "../../rules/catalog/keys.ts";
import { records } from "../../schemas/catalog.ts";

export interface PemPair {
  publicKey: string;
  privateKey: string;
}

export function generateSigningKey(): PemPair {
  return generateKeyPairSync("ed25519", {
    publicKeyEncoding: { type: "spki", format: "pem" },
    privateKeyEncoding: { type: "pkcs8", format: "pem" },
  });
}

/** The root key's one job. All keys are in PEM form. */
export function signKeyList(rootPrivateKey: string, pipelineKeys: readonly string[], generation: number): Uint8Array {
  const keys = pipelineKeys.map((pem) => exportPublicKey(createPublicKey(pem)));
  return seal(records.keyList, { generation, keys }, signerFrom(rootPrivateKey, "the root key"));
}
