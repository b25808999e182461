import type { Reflected } from "../../../clients/kubernetes/reflector.ts";
import { type Signed, tryOpen } from "../../../rules/catalog/envelope.ts";
import { type Keyring, keyringOf } from "../../../rules/catalog/keys.ts";
import { leanEntry } from "../../../rules/catalog/lean-entry.ts";
import { fileId } from "../../../rules/sync/paths.ts";
import type { StoredFile } from "../../../rules/sync/plan.ts";
import { type ClusterSettings, type Entry, type KeyList, records } from "../../../schemas/catalog.ts";
import { Ratchet } from "./ratchet.ts";
import { type StateSecret, secretNames } from "./secrets.ts";

export interface StoredCatalog {
  keyList?: Signed<KeyList>;
  settings?: Signed<ClusterSettings>;
  /** By file id. */
  files: Map<string, StoredFile>;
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
  #keys: { list?: Signed<KeyList>; keyring: Keyring } = { keyring: new Map() };

  constructor(root: Keyring, cluster: string) {
    this.#root = root;
    this.#cluster = cluster;
  }

  read(secrets: Secrets): StoredCatalog {
    const keyList = this.#readKeys(secrets.get(secretNames.keyList)?.value.record);
    const settings = this.#readSettings(secrets.get(secretNames.settings)?.value.record);
    const catalog: StoredCatalog = { keyList, settings, files: new Map(), ignored: [] };

    for (const [name, ratchet] of this.#entries) if (!secrets.get(name)?.value.record) ratchet.release();
    for (const [name, { value: secret }] of secrets) {
      if (name === secretNames.keyList || name === secretNames.settings) continue;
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
