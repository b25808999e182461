import { isDeepStrictEqual } from "node:util";
import type { Reflector } from "../../../clients/kubernetes/reflector.ts";
import type { Signed } from "../../../rules/catalog/envelope.ts";
import { canonicalJson } from "../../../rules/documents/values.ts";
import type { SyncPlan } from "../../../rules/sync/plan.ts";
import type { LearnedTags } from "../../../schemas/cluster-state.ts";
import { catalogKeys } from "../../../schemas/subjects.ts";
import { draftSecret, holdsRevocation, type StateSecret, secretNames } from "../state/secrets.ts";
import type { StoredCatalog } from "../state/stored-catalog.ts";
import type { CatalogFollower } from "./follower.ts";
import type { TagLearner } from "./tag-learner.ts";
import type { Write } from "./writes.ts";

/** Stores a record that is no file's, if it is not stored already. */
async function storeRecord(
  secrets: Reflector<StateSecret>,
  name: string,
  signed?: Signed<unknown>,
  learned?: LearnedTags,
): Promise<void> {
  const stored = secrets.items.get(name)?.value;
  if (signed && !(sameBytes(stored?.record, signed.bytes) && hasTags(stored, learned))) {
    await secrets.put(draftSecret(name, { record: signed.bytes, learned }));
  }
}

export function hasTags(secret: StateSecret | undefined, learned: LearnedTags | undefined): boolean {
  return isDeepStrictEqual(secret?.learned, learned);
}

/** The writes that give each planned file its Secret, and those that delete all other files' Secrets. */
export function secretWrites(
  secrets: Reflector<StateSecret>,
  { files }: SyncPlan,
  { revocations }: StoredCatalog,
): { puts: Write[]; deletes: Write[] } {
  const unplanned = new Set(secrets.items.keys());
  for (const name of [secretNames.keyList, secretNames.settings, ...revocations.keys()]) unplanned.delete(name);
  // A revocation is missing for a while when its key is withdrawn, and its tags could not be found again.
  for (const [name, { value }] of secrets.items) if (value.learned && holdsRevocation(name)) unplanned.delete(name);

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
 * nothing is admitted, so they are stored last. A revocation and its tags are one write, so no replica has it without them.
 */
export async function storeTrust(
  secrets: Reflector<StateSecret>,
  { mirror, hear }: CatalogFollower,
  catalog: StoredCatalog,
  tags: TagLearner,
): Promise<void> {
  const { keyList, revocations, settings } = catalog;
  type Dated = Signed<{ generation: number }>;
  const offer = (key: string, stored: Dated, heard: Dated | undefined) => {
    if (stored.value.generation > (heard?.value.generation ?? 0)) hear(key, stored.bytes);
  };
  if (keyList) offer(catalogKeys.keyList, keyList, mirror.keyList);
  for (const it of revocations.values())
    offer(catalogKeys.revocation(it.value.target), it, mirror.revocations.get(it.value.target));
  if (settings) offer(catalogKeys.cluster(settings.value.cluster), settings, mirror.settings);

  const [heardSettings, heardRevocations] = [mirror.settings, [...mirror.revocations]];
  tags.update(
    heardRevocations.map(([, { value }]) => value),
    catalog,
  );
  await storeRecord(secrets, secretNames.keyList, mirror.keyList);
  for (const [target, record] of heardRevocations)
    await storeRecord(secrets, secretNames.revocation(target), record, tags.learnedFor(target));
  await storeRecord(secrets, secretNames.settings, heardSettings);
}
