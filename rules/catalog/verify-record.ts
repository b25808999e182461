import { HallpassError } from "../../schemas/errors.ts";
import type { RecordType } from "../../schemas/nats/records.ts";
import { type Signed, unlessRefused, verify } from "./envelope.ts";
import type { Keyring, TrustMaterial } from "./keys.ts";

/** `key` is where the bytes were found in their store. A copy from elsewhere, such as a Secret or the archive, has none. */
type Found = { key?: string; bytes?: Uint8Array };

export function keyringFor<T>({ signer }: RecordType<T>, { root, keyring }: TrustMaterial): Keyring {
  return signer === "root" ? root : keyring;
}

/** Checks that a record has its type's signer, and is its key's own. Throws `invalid` or `untrusted`. */
export function verifyRecord<T>(
  type: RecordType<T>,
  { key, bytes }: Found & { bytes: Uint8Array },
  trust: TrustMaterial,
): Signed<T> {
  const record = verify(type, bytes, keyringFor(type, trust));
  if (key !== undefined && !type.belongsAt(key, record.value))
    throw new HallpassError("untrusted", `it was signed for another key in the ${type.store}`);
  return record;
}

/** For readers to whom a record that does not verify is the same as none. */
export function tryVerifyRecord<T>(type: RecordType<T>, { key, bytes }: Found, trust: TrustMaterial) {
  return bytes && unlessRefused(() => verifyRecord(type, { key, bytes }, trust));
}
