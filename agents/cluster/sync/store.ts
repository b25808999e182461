import type { Reflector } from "../../../clients/kubernetes/reflector.ts";
import type { Signed } from "../../../rules/catalog/envelope.ts";
import { canonicalJson } from "../../../rules/documents/values.ts";
import type { SyncPlan } from "../../../rules/sync/plan.ts";
import { catalogKeys } from "../../../schemas/subjects.ts";
import { draftSecret, type StateSecret, secretNames } from "../state/secrets.ts";
import type { StoredCatalog } from "../state/stored-catalog.ts";
import type { CatalogFollower } from "./follower.ts";
import type { Write } from "./writes.ts";

/** Stores a record that is no file's, if it is not stored already. */
async function storeRecord(secrets: Reflector<StateSecret>, name: string, signed?: Signed<unknown>): Promise<void> {
  if (signed && !sameBytes(secrets.items.get(name)?.value.record, signed.bytes)) {
    await secrets.put(draftSecret(name, { record: signed.bytes }));
  }
}

/** The writes that give each planned file its Secret, and those that delete all other files' Secrets. */
export function secretWrites(
  secrets: Reflector<StateSecret>,
  { files }: SyncPlan,
  { revocations }: StoredCatalog,
): { puts: Write[]; deletes: Write[] } {
  const unplanned = new Set(secrets.items.keys());
  for (const name of [secretNames.keyList, secretNames.settings, ...revocations.keys()]) unplanned.delete(name);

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

/**
 * Brings the mirror and the Secrets both to the newer of their key lists, revocations and settings. Without settings
 * nothing is admitted, so they are stored last.
 */
export async function storeTrust(
  secrets: Reflector<StateSecret>,
  { mirror, hear }: CatalogFollower,
  { keyList, revocations, settings }: StoredCatalog,
): Promise<void> {
  type Dated = Signed<{ generation: number }>;
  const offer = (key: string, stored: Dated, heard: Dated | undefined) => {
    if (stored.value.generation > (heard?.value.generation ?? 0)) hear(key, stored.bytes);
  };
  if (keyList) offer(catalogKeys.keyList, keyList, mirror.keyList);
  for (const it of revocations.values())
    offer(catalogKeys.revocation(it.value.target), it, mirror.revocations.get(it.value.target));
  if (settings) offer(catalogKeys.cluster(settings.value.cluster), settings, mirror.settings);

  const heardSettings = mirror.settings;
  await storeRecord(secrets, secretNames.keyList, mirror.keyList);
  for (const [target, record] of mirror.revocations) await storeRecord(secrets, secretNames.revocation(target), record);
  await storeRecord(secrets, secretNames.settings, heardSettings);
}
