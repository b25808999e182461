import type { Reflector } from "../../../clients/kubernetes/reflector.ts";
import type { Signed } from "../../../rules/catalog/envelope.ts";
import { canonicalJson } from "../../../rules/documents/values.ts";
import type { SyncPlan } from "../../../rules/sync/plan.ts";
import { draftSecret, type StateSecret, secretNames } from "../state/secrets.ts";
import type { Write } from "./writes.ts";

/** Stores the key list or the settings, if they are not stored already. */
export async function storeRecord(
  secrets: Reflector<StateSecret>,
  name: string,
  signed?: Signed<unknown>,
): Promise<void> {
  if (signed && !sameBytes(secrets.items.get(name)?.value.record, signed.bytes)) {
    await secrets.put(draftSecret(name, { record: signed.bytes }));
  }
}

/** The writes that give each planned file its Secret, and those that delete all other files' Secrets. */
export function secretWrites(
  secrets: Reflector<StateSecret>,
  { files }: SyncPlan,
): { puts: Write[]; deletes: Write[] } {
  const unplanned = new Set(secrets.items.keys());
  unplanned.delete(secretNames.keyList);
  unplanned.delete(secretNames.settings);

  const puts = [...files].flatMap(([id, { notes, entry }]) => {
    const name = secretNames.file(notes);
    unplanned.delete(name);
    const stored = secrets.items.get(name)?.value;
    if (stored?.notes && sameBytes(stored.record, entry?.bytes) && canonicalJson(stored.notes) === canonicalJson(notes))
      return [];
    return { subject: id, run: () => secrets.put(draftSecret(name, { notes, record: entry?.bytes })) };
  });
  return { puts, deletes: [...unplanned].map((name) => ({ subject: name, run: () => secrets.delete(name) })) };
}

function sameBytes(a: Uint8Array | undefined, b: Uint8Array | undefined): boolean {
  return a === b || (a !== undefined && b !== undefined && Buffer.compare(a, b) === 0);
}
