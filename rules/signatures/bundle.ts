import { verify } from "node:crypto";
import { type Bundle, bundleFromJSON } from "@sigstore/bundle";
import { toSignedEntity } from "@sigstore/verify";
import { decodeText } from "../documents/decode.ts";
import type { CosignKey } from "./cosign-key.ts";

export function jsonIn(bytes: Uint8Array): unknown {
  try {
    return JSON.parse(decodeText(bytes));
  } catch {
    return undefined;
  }
}

export function bundleIn(json: unknown): Bundle | undefined {
  try {
    return bundleFromJSON(json);
  } catch {
    return undefined;
  }
}

/** Trust is in the keys alone, so a bundle's certificates, log entries and timestamps are set aside unread. */
export function signerOfBundle(bundle: Bundle, keys: readonly CosignKey[], file?: Uint8Array): CosignKey | undefined {
  const bare: Bundle = {
    ...bundle,
    verificationMaterial: {
      content: { $case: "publicKey", publicKey: { hint: "" } },
      tlogEntries: [],
      timestampVerificationData: undefined,
    },
  };
  const { signature } = toSignedEntity(bare, file && Buffer.from(file));
  return keys.find(({ key }) => signature.verifySignature(key));
}

/** Before bundles, cosign wrote a signature as base64, with nothing around it. */
export function signerOfBytes(bytes: Uint8Array, signature: string, keys: readonly CosignKey[]): CosignKey | undefined {
  return keys.find(({ key }) => verify("sha256", bytes, key, Buffer.from(signature, "base64")));
}
