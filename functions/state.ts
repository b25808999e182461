import { seal, tryOpen } from "../rules/catalog/envelope.ts";
import type { RecordType } from "../schemas/catalog.ts";
import type { Clients } from "./function.ts";

/** A record that does not verify is the same as none. */
export async function readState<T>(
  type: RecordType<T>,
  key: string,
  { state, keys }: Clients,
): Promise<{ value?: T; revision: number }> {
  const { bytes, revision } = await state.get(key);
  return { value: tryOpen(type, bytes, keys.keyring)?.value, revision };
}

/** Writes only if the key is still at `revision`, and tells whether it was. */
export function writeState<T>(type: RecordType<T>, key: string, value: T, revision: number, { state, keys }: Clients) {
  return state.put(key, seal(type, value, keys.signer), revision);
}
