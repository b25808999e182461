import { type Entry, records } from "../../schemas/catalog.ts";
import { catalogKeys } from "../../schemas/subjects.ts";
import { type Signed, tryOpen } from "./envelope.ts";
import type { Keyring } from "./keys.ts";

/** The entry at a key, if it verifies and is that key's own. One file's entry copied over another's is neither's. */
export function openEntry(key: string, bytes: Uint8Array | undefined, keyring: Keyring): Signed<Entry> | undefined {
  const entry = tryOpen(records.entry, bytes, keyring);
  return entry && catalogKeys.file(entry.value) === key ? entry : undefined;
}
