import { HallpassError } from "../../schemas/errors.ts";
import { records } from "../../schemas/nats/records.ts";
import type { KeyList } from "../../schemas/records/catalog.ts";
import type { Signed } from "./envelope.ts";
import { keyringOf, rootKeyring, type Signer, signerFrom, type TrustMaterial } from "./keys.ts";
import { tryVerifyRecord } from "./verify-record.ts";

export interface PipelineKeys extends TrustMaterial {
  list: Signed<KeyList>;
  signer: Signer;
}

export interface NamedText {
  name: string;
  text: string;
}

/** Checks that the three key files belong together. Otherwise the pipeline would run, and no cluster would obey it. */
export function pipelineKeysFrom(files: { root: NamedText; list: NamedText; signing?: NamedText }): PipelineKeys {
  const root = rootKeyring(files.root.text, files.root.name);
  const list = tryVerifyRecord(records.keyList, { bytes: Buffer.from(files.list.text) }, { root, keyring: new Map() });
  if (!list)
    throw new HallpassError("untrusted", `${files.list.name} is not a key list that ${files.root.name} signed.`);

  const keyring = keyringOf(list.value);
  if (!files.signing) {
    return {
      root,
      list,
      keyring,
      get signer(): Signer {
        throw new Error("this function does not declare that it uses the signing key");
      },
    };
  }
  const signer = signerFrom(files.signing.text, files.signing.name);
  if (!keyring.has(signer.keyId)) {
    throw new HallpassError("untrusted", `${files.signing.name} is not in ${files.list.name}. Use a key that is.`);
  }
  return { root, list, keyring, signer };
}
