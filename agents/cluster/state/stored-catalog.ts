import type { Reflected } from "../../../clients/kubernetes/reflector.ts";
import { type Signed, tryOpen } from "../../../rules/catalog/envelope.ts";
import { type Keyring, keyringOf } from "../../../rules/catalog/keys.ts";
import { leanEntry } from "../../../rules/catalog/lean-entry.ts";
import { tagsInForce, withTags } from "../../../rules/revocation/learned-tags.ts";
import { fileId } from "../../../rules/sync/paths.ts";
import type { StoredFile } from "../../../rules/sync/plan.ts";
import { type ClusterSettings, type Entry, type KeyList, records } from "../../../schemas/catalog.ts";
import type { LearnedTags } from "../../../schemas/cluster-state.ts";
import { type Revocation, revocationRecord } from "../../../schemas/revocation.ts";
import { Ratchet } from "./ratchet.ts";
import { holdsRevocation, type StateSecret, secretNames } from "./secrets.ts";

export interface StoredCatalog {
  keyList?: Signed<KeyList>;
  settings?: Signed<ClusterSettings>;
  /** By file id. */
  files: Map<string, StoredFile>;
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
  readonly #root: Keyring;
  readonly #cluster: string;
  readonly #keyList = new Ratchet<KeyList>();
  readonly #settings = new Ratchet<ClusterSettings>();
  /** By the Secret's name. One outlives its Secret, or a deletion would clear the way for a replay. */
  readonly #entries = new Map<string, Ratchet<Entry>>();
  /** The same. One is obeyed after its Secret has gone, since only a later one may lift it. */
  readonly #revocations = new Map<string, Ratchet<Revocation>>();
  /** By the Secret's name. They too outlive it, and end only with a lifting. */
  readonly #learned = new Map<string, LearnedTags | undefined>();
  #keys: { list?: Signed<KeyList>; keyring: Keyring } = { keyring: new Map() };

  constructor(root: Keyring, cluster: string) {
    this.#root = root;
    this.#cluster = cluster;
  }

  read(secrets: Secrets): StoredCatalog {
    const keyList = this.#readKeys(secrets.get(secretNames.keyList)?.value.record);
    const settings = this.#readSettings(secrets.get(secretNames.settings)?.value.record);
    const catalog: StoredCatalog = {
      keyList,
      settings,
      files: new Map(),
      revocations: new Map(),
      learned: new Map(),
      ignored: [],
    };
    this.#readRevocations(secrets, catalog);

    for (const [name, ratchet] of this.#entries) if (!secrets.get(name)?.value.record) ratchet.release();
    for (const [name, { value: secret }] of secrets) {
      if (name === secretNames.keyList || name === secretNames.settings || holdsRevocation(name)) continue;
      const file = this.#readFile(name, secret);
      if (file) catalog.files.set(fileId(file.notes), file);
      if (secret.record !== file?.entry?.bytes) catalog.ignored.push(name);
    }
    return catalog;
  }

  #readKeys(record: Uint8Array | undefined): Signed<KeyList> | undefined {
    const list = this.#keyList.offer(record, this.#root, () => tryOpen(records.keyList, record, this.#root));
    if (list && list !== this.#keys.list) this.#keys = { list, keyring: keyringOf(list.value) };
    return list;
  }

  #readSettings(record: Uint8Array | undefined): Signed<ClusterSettings> | undefined {
    const { keyring } = this.#keys;
    return this.#settings.offer(record, keyring, () => {
      const settings = tryOpen(records.clusterSettings, record, keyring);
      return settings?.value.cluster === this.#cluster ? settings : undefined;
    });
  }

  #readRevocations(secrets: Secrets, catalog: StoredCatalog): void {
    const { keyring } = this.#keys;
    for (const name of secrets.keys())
      if (holdsRevocation(name) && !this.#revocations.has(name)) this.#revocations.set(name, new Ratchet());
    for (const [name, ratchet] of this.#revocations) {
      const record = secrets.get(name)?.value.record;
      const held = ratchet.offer(record, keyring, () => {
        const revocation = tryOpen(revocationRecord, record, keyring);
        return revocation && secretNames.revocation(revocation.value.target) === name ? revocation : undefined;
      });
      if (held) catalog.revocations.set(name, held);
      if (record && record !== held?.bytes) catalog.ignored.push(name);
      const learned = held && this.#readLearned(name, held.value, secrets.get(name)?.value.learned);
      if (held && learned) catalog.learned.set(held.value.target, learned);
    }
  }

  /** The Secret's come first, since a cluster confirms a revocation by what that holds. */
  #readLearned(name: string, revocation: Revocation, stored: LearnedTags | undefined): LearnedTags | undefined {
    const learned = withTags(stored, tagsInForce(this.#learned.get(name), revocation), revocation);
    this.#learned.set(name, learned);
    return learned;
  }

  #readFile(name: string, { notes, record }: StateSecret): StoredFile | undefined {
    if (!notes) return undefined;
    const { keyring } = this.#keys;
    const ratchet = this.#entries.get(name) ?? new Ratchet();
    this.#entries.set(name, ratchet);
    return {
      // A withdrawn key may have been stolen, and have signed a generation that nothing could pass.
      notes: !notes.floor || keyring.has(notes.floor.keyId) ? notes : { ...notes, floor: undefined },
      entry: ratchet.offer(record, keyring, () => {
        const entry = tryOpen(records.entry, record, keyring);
        return entry && fileId(entry.value) === fileId(notes) ? leanEntry(entry) : undefined;
      }),
    };
  }
}
