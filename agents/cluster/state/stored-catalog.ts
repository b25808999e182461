import type { Reflected } from "../../../clients/kubernetes/reflector.ts";
import { withinWave } from "../../../rules/catalog/candidates.ts";
import type { Signed } from "../../../rules/catalog/envelope.ts";
import type { Keyring } from "../../../rules/catalog/keys.ts";
import { lazyEntry } from "../../../rules/catalog/lazy-entry.ts";
import { fileId } from "../../../rules/catalog/paths.ts";
import { type RecordCache, TrustStore } from "../../../rules/catalog/trust-store.ts";
import { keyringFor, tryVerifyRecord } from "../../../rules/catalog/verify-record.ts";
import { tagsInForce, withTags } from "../../../rules/revocation/learned-tags.ts";
import { holdKey } from "../../../rules/sync/holds.ts";
import type { Hold } from "../../../rules/sync/in-force.ts";
import type { StoredFile } from "../../../rules/sync/versions.ts";
import { type RecordType, records } from "../../../schemas/nats/records.ts";
import type { ClusterSettings, Entry, KeyList } from "../../../schemas/records/catalog.ts";
import type { LearnedTags } from "../../../schemas/records/cluster-state.ts";
import type { Revocation } from "../../../schemas/records/revocation.ts";
import { holdsRevocation, isHoldSecret, type StateSecret, secretNames } from "./secrets.ts";
import { StoredHolds } from "./stored-holds.ts";

export interface StoredCatalog {
  keyList?: Signed<KeyList>;
  settings?: Signed<ClusterSettings>;
  /** By file id. */
  files: Map<string, StoredFile>;
  /** By `holdKey`. */
  holds: Map<string, Hold>;
  /** By their Secrets' names, with those that are lifted. */
  revocations: Map<string, Signed<Revocation>>;
  /** By target, for the revocations in force. */
  learned: Map<string, LearnedTags>;
  /** The Secrets that hold a record which does not verify, or goes backwards. */
  ignored: string[];
}

type Secrets = ReadonlyMap<string, Reflected<StateSecret>>;

/** Verifies the Secrets from the root key down. Being in our namespace earns a record no trust. */
export class StoredCatalogReader {
  readonly #trust: TrustStore;
  readonly #cluster: string;
  // All these are by the Secret's name.
  readonly #settings: RecordCache<ClusterSettings>;
  readonly #entries: RecordCache<Entry>;
  /** One is obeyed after its Secret has gone, since only a later one may lift it. */
  readonly #revocations: RecordCache<Revocation>;
  /** They too outlive it, and end only with a lifting. */
  readonly #learned = new Map<string, LearnedTags | undefined>();
  readonly #holds: StoredHolds;
  readonly #checked = new Map<string, { bytes: Uint8Array; keyring: Keyring }>();

  constructor(root: Keyring, cluster: string) {
    const trust = new TrustStore(root);
    [this.#settings, this.#entries, this.#revocations] = [trust.newCache(), trust.newCache(), trust.newCache()];
    this.#trust = trust;
    this.#cluster = cluster;
    this.#holds = new StoredHolds(trust, cluster);
  }

  read(secrets: Secrets): StoredCatalog {
    for (const name of this.#checked.keys()) {
      if (secrets.get(name)?.value.record) continue;
      this.#checked.delete(name);
      this.#entries.release(name);
    }
    this.#verifyOnce(records.keyList, secretNames.keyList, secrets, (it) => this.#trust.update(it));
    // A hold is of what was in force until now, so it is judged before the Secrets that replace that.
    const { holds, ignored } = this.#holds.read(secrets, {
      entry: (file) => this.#entries.generationOf(secretNames.file(file)),
      settings: this.#settings.generationOf(secretNames.settings),
    });
    this.#verifyOnce(records.clusterSettings, secretNames.settings, secrets, (it) => {
      if (it.value.cluster === this.#cluster) this.#settings.update(secretNames.settings, it);
    });
    const catalog: StoredCatalog = {
      keyList: this.#trust.keyList,
      settings: this.#settings.get(secretNames.settings),
      files: new Map(),
      revocations: new Map(),
      learned: new Map(),
      holds,
      ignored,
    };
    this.#readRevocations(secrets, catalog);

    for (const [name, { value: secret }] of secrets) {
      if (name === secretNames.keyList || name === secretNames.settings || holdsRevocation(name) || isHoldSecret(name))
        continue;
      const file = secret.notes && this.#readFile(name, secret.notes, secrets, catalog);
      if (file) catalog.files.set(fileId(file.notes), withoutEarlierHold(file, catalog));
      if (secret.record !== file?.entry?.bytes) catalog.ignored.push(name);
    }
    return catalog;
  }

  /** `take` runs once for each record and keyring, and only if it verifies. */
  #verifyOnce<T>(type: RecordType<T>, name: string, secrets: Secrets, take: (it: Signed<T>) => void): void {
    const bytes = secrets.get(name)?.value.record;
    const [last, keyring] = [this.#checked.get(name), keyringFor(type, this.#trust)];
    if (!bytes || (last?.bytes === bytes && last.keyring === keyring)) return;
    const record = tryVerifyRecord(type, { bytes }, this.#trust);
    if (record) take(record);
    this.#checked.set(name, { bytes, keyring });
  }

  #readRevocations(secrets: Secrets, catalog: StoredCatalog): void {
    for (const [name, { value: secret }] of secrets) {
      if (!holdsRevocation(name)) continue;
      this.#verifyOnce(records.revocation, name, secrets, (it) => {
        if (secretNames.revocation(it.value.target) === name) this.#revocations.update(name, it);
      });
      if (secret.record && secret.record !== this.#revocations.get(name)?.bytes) catalog.ignored.push(name);
    }
    for (const [name, revocation] of this.#revocations) {
      catalog.revocations.set(name, revocation);
      const learned = this.#readLearned(name, revocation.value, secrets.get(name)?.value.learned);
      if (learned) catalog.learned.set(revocation.value.target, learned);
    }
  }

  /** The Secret's come first, since a cluster confirms a revocation by what that holds. */
  #readLearned(name: string, revocation: Revocation, stored: LearnedTags | undefined): LearnedTags | undefined {
    const learned = withTags(stored, tagsInForce(this.#learned.get(name), revocation), revocation);
    this.#learned.set(name, learned);
    return learned;
  }

  #readFile(name: string, notes: StoredFile["notes"], secrets: Secrets, { settings }: StoredCatalog): StoredFile {
    this.#verifyOnce(records.entry, name, secrets, (it) => {
      if (fileId(it.value) === fileId(notes)) this.#entries.update(name, lazyEntry(it));
    });
    const entry = this.#entries.get(name);
    return {
      // A withdrawn key may have been stolen, and have signed a generation that nothing could pass.
      notes: !notes.floor || this.#trust.keyring.has(notes.floor.keyId) ? notes : { ...notes, floor: undefined },
      entry: entry && withinWave(entry, notes.candidate, settings?.value ?? {}),
    };
  }
}

/** Takes a hold that release 0.1.0 stored in a file's own Secret for one of the catalog's holds. */
function withoutEarlierHold(file: StoredFile, { settings, holds }: StoredCatalog): StoredFile {
  const { entry, notes } = file;
  if (!notes.hold) return file;
  if (entry && settings) {
    const [key, workloads] = [holdKey({ entry, settings }), notes.hold.allowlists && []];
    if (!holds.has(key))
      holds.set(key, { entry, settings, notes: { version: 1, cause: "deleted", ...notes.hold, workloads } });
  }
  return { notes };
}
