import type { Reflector } from "../../../clients/kubernetes/reflector.ts";
import { fileId } from "../../../rules/catalog/paths.ts";
import type { ClusterPlan } from "../../../rules/sync/cluster-plan.ts";
import { canonicalJson } from "../../../schemas/canonical-json.ts";
import type { Write } from "../runtime/writes.ts";
import { draftSecret, holdsRecord, holdsRevocation, type StateSecret, secretNames } from "../state/secrets.ts";
import type { StoredCatalog } from "../state/stored-catalog.ts";

/** The subject of a write for a file, or for its hold, is the file's id. */
export type SecretWrites = Record<"holds" | "settings" | "puts" | "deletes", Write[]>;

/** The writes that give each part of a plan its Secret, and those that delete all other files' and holds' Secrets. */
export function secretWrites(secrets: Reflector<StateSecret>, plan: ClusterPlan, stored: StoredCatalog): SecretWrites {
  const unplanned = new Map(secrets.items);
  for (const name of [secretNames.keyList, ...stored.revocations.keys()]) unplanned.delete(name);
  // A revocation is missing for a while when its key is withdrawn, and its tags could not be found again.
  for (const [name, { value }] of secrets.items) if (value.learned && holdsRevocation(name)) unplanned.delete(name);

  function put(name: string, subject: string, wanted: StateSecret): Write[] {
    unplanned.delete(name);
    const secret = secrets.get(name);
    const unsigned = ({ notes, hold }: StateSecret) => canonicalJson({ notes, hold });
    if (secret && holdsRecord(secret, wanted.record) && unsigned(secret) === unsigned(wanted)) return [];
    return [{ subject, run: () => secrets.put(draftSecret(name, wanted)) }];
  }
  const holds = [...plan.holds].flatMap(([key, { entry, settings, notes }]) =>
    put(secretNames.hold(key), fileId(entry.value), { record: entry.bytes, settings: settings.bytes, hold: notes }),
  );
  const settings = put(secretNames.settings, secretNames.settings, { record: plan.settings.bytes });
  const puts = [...plan.files].flatMap(([id, { notes, entry }]) =>
    put(secretNames.file(notes), id, { notes, record: entry?.bytes }),
  );
  const deletes = [...unplanned].map(([name, { version, value }]) => ({
    subject: value.notes ? fileId(value.notes) : name,
    run: () => secrets.delete(name, version),
  }));
  return { holds, settings, puts, deletes };
}
