import { createPublicKey, type KeyObject } from "node:crypto";
import { join } from "node:path";
import { replaceFile } from "../../clients/files/write-file.ts";
import { signerFrom } from "../../rules/catalog/keys.ts";
import { nextGeneration } from "../../rules/catalog/next-entry.ts";
import type { NamedText, PipelineKeys } from "../../rules/catalog/pipeline-keys.ts";
import type { PipelineConfig } from "../../schemas/config/pipeline-config.ts";
import { HallpassError } from "../../schemas/errors.ts";
import { generateSigningKey, signKeyList } from "../keys/generate.ts";
import { keyFiles, layout, publicMode } from "./layout.ts";

/** Makes a root key and the first pipeline key. The list comes last, so that it stands for all of them. */
export function createKeys(dir: string): void {
  const [root, pipeline] = [generateSigningKey(), generateSigningKey()];
  replaceFile(join(dir, layout.rootPrivateKey), root.privateKey);
  replaceFile(join(dir, keyFiles.root), root.publicKey, publicMode);
  replaceFile(join(dir, keyFiles.signing), pipeline.privateKey);
  replaceFile(join(dir, keyFiles.list), signKeyList(root.privateKey, [pipeline.publicKey], Date.now()), publicMode);
}

/** Makes a new key the signing one, and returns its id. The old ones stay trusted, unless one was stolen. */
export function rotateKey(
  files: PipelineConfig["keys"],
  keys: PipelineKeys,
  root: NamedText,
  isStolen: boolean,
): string {
  const { publicKey, privateKey } = generateSigningKey();
  // In this order, the signing key is never one that the list has yet to name.
  writeKeyList(files, keys, root, [publicKey, ...(isStolen ? [] : keys.keyring.values())]);
  replaceFile(files.signing, privateKey);
  return signerFrom(privateKey, files.signing).keyId;
}

/** Leaves only the signing key trusted. */
export function retireKeys(files: PipelineConfig["keys"], keys: PipelineKeys, root: NamedText): void {
  writeKeyList(files, keys, root, [createPublicKey(keys.signer.privateKey)]);
}

function writeKeyList(
  files: PipelineConfig["keys"],
  keys: PipelineKeys,
  root: NamedText,
  trusted: (string | KeyObject)[],
): void {
  if (!keys.root.has(signerFrom(root.text, root.name).keyId)) {
    throw new HallpassError("untrusted", `${root.name} is not the private half of ${files.root}. Give the root key.`);
  }
  replaceFile(files.list, signKeyList(root.text, trusted, nextGeneration(keys.list.value, Date.now())), publicMode);
}
