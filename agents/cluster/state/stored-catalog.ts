import type { Reflected } from "../../../clients/kubernetes/reflector.ts";
import { type Signed, tryOpen } from "../../../rules/catalog/envelope.ts";
import { type Keyring, keyringOf } from "../../../rules/catalog/keys.ts";
import { fileId } from "../../../rules/sync/paths.ts";
import type { StoredFile } from "../../../rules/sync/plan.ts";
import { type ClusterSettings, type KeyList, records } from "../../../schemas/catalog.ts";
import { type StateSecret, secretNames } from "./secrets.ts";

export interface StoredCatalog {
  keyList?: Signed<KeyList>;
  settings?: Signed<ClusterSettings>;
  /** By file id. */
  files: Map<string, StoredFile>;
  /** The Secrets that hold a record which does not verify. */
  unverified: string[];
}

type Secrets = ReadonlyMap<string, Reflected<StateSecret>>;

/** Verifies the Secrets from the root key down. Being in our namespace earns a record no trust. */
export class StoredCatalogReader {
  readonly #root: Keyring;
  readonly #cluster: string;
  #keys: { secret?: StateSecret; list?: Signed<KeyList>; keyring: Keyring } = { keyring: new Map() };
  /** Each Secret is verified once for each key list. */
  #verified = new WeakMap<StateSecret, StoredFile>();

  constructor(root: Keyring, cluster: string) {
    this.#root = root;
    this.#cluster = cluster;
  }

  read(secrets: Secrets): StoredCatalog {
    this.#readKeys(secrets.get(secretNames.keyList)?.value);
    const settings = tryOpen(
      records.clusterSettings,
      secrets.get(secretNames.settings)?.value.record,
      this.#keys.keyring,
    );
    const catalog: StoredCatalog = {
      keyList: this.#keys.list,
      settings: settings?.value.cluster === this.#cluster ? settings : undefined,
      files: new Map(),
      unverified: [],
    };
    for (const [name, { value: secret }] of secrets) {
      if (name === secretNames.keyList || name === secretNames.settings) continue;
      const file = this.#verified.get(secret) ?? this.#readFile(name, secret);
      if (file) catalog.files.set(fileId(file.notes), file);
      if (secret.record && !file?.entry) catalog.unverified.push(name);
    }
    return catalog;
  }

  #readKeys(secret: StateSecret | undefined): void {
    if (secret === this.#keys.secret) return;
    const list = tryOpen(records.keyList, secret?.record, this.#root);
    this.#keys = { secret, list, keyring: list ? keyringOf(list.value) : new Map() };
    this.#verified = new WeakMap();
  }

  #readFile(name: string, secret: StateSecret): StoredFile | undefined {
    const { notes, record } = secret;
    if (!notes || secretNames.file(notes) !== name) return undefined;
    const { keyring } = this.#keys;
    const entry = tryOpen(records.entry, record, keyring);
    const file = {
      // A withdrawn key may have been stolen, and have signed a generation that nothing could pass.
      notes: keyring.has(notes.floor?.keyId ?? "") ? notes : { ...notes, floor: undefined },
      entry: entry && fileId(entry.value) === fileId(notes) ? entry : undefined,
    };
    this.#verified.set(secret, file);
    return file;
  }
}
