import type { Log } from "../../../clients/logs/log.ts";
import { open, type Signed } from "../../../rules/catalog/envelope.ts";
import { type Keyring, keyringOf } from "../../../rules/catalog/keys.ts";
import { leanEntry } from "../../../rules/catalog/lean-entry.ts";
import { fileId, selects } from "../../../rules/sync/paths.ts";
import {
  type ClusterSettings,
  type Entry,
  type IndexPart,
  type KeyList,
  type RecordType,
  records,
  type Selector,
} from "../../../schemas/catalog.ts";
import { HallpassError } from "../../../schemas/errors.ts";
import { type Revocation, revocationRecord } from "../../../schemas/revocation.ts";
import { catalogKeys } from "../../../schemas/subjects.ts";

/** The newest verified record under each key. What does not verify, or goes backwards, is counted and ignored. */
export class CatalogMirror {
  readonly ignored = { invalid: 0, untrusted: 0, outdated: 0 };
  /** By file id. */
  readonly entries = new Map<string, Signed<Entry>>();
  /** By target. */
  readonly revocations = new Map<string, Signed<Revocation>>();
  keyList: Signed<KeyList> | undefined;
  settings: Signed<ClusterSettings> | undefined;

  readonly #indexes = new Map<string, Map<number, Signed<IndexPart>>>();
  readonly #root: Keyring;
  readonly #cluster: string;
  readonly #log: Log;
  #keyring: Keyring = new Map();

  constructor(root: Keyring, cluster: string, log: Log) {
    this.#root = root;
    this.#cluster = cluster;
    this.#log = log;
  }

  indexOf(source: string): Iterable<Signed<IndexPart>> {
    return this.#indexes.get(source)?.values() ?? [];
  }

  /** Tells whether the value was news. */
  hear(key: string, bytes: Uint8Array): boolean {
    try {
      if (key === catalogKeys.keyList) return this.#hearKeyList(bytes);
      if (key === catalogKeys.cluster(this.#cluster)) return this.#hearSettings(key, bytes);
      if (key.startsWith("revocations.")) return this.#hearRevocation(key, bytes);
      return key.startsWith("index.") ? this.#hearIndexPart(key, bytes) : this.#hearEntry(key, bytes);
    } catch (error) {
      if (!(error instanceof HallpassError)) throw error;
      return this.#ignore(key, error.code === "untrusted" ? "untrusted" : "invalid", error.message);
    }
  }

  /** Forgets the entries that are no longer followed, since they would go out of date unseen. */
  retain(selectors: readonly Selector[]): void {
    for (const [id, { value }] of this.entries) {
      if (!selectors.some((selector) => selects(selector, value))) this.entries.delete(id);
    }
  }

  #hearKeyList(bytes: Uint8Array): boolean {
    const list = open(records.keyList, bytes, this.#root);
    if (!this.#isNewer(catalogKeys.keyList, list, this.keyList)) return false;
    const keyring = keyringOf(list.value);
    [this.keyList, this.#keyring] = [list, keyring];

    if (this.settings && !keyring.has(this.settings.keyId)) this.settings = undefined;
    const held: Map<unknown, Signed<unknown>>[] = [this.entries, this.revocations, ...this.#indexes.values()];
    for (const records of held) {
      for (const [id, { keyId }] of records) if (!keyring.has(keyId)) records.delete(id);
    }
    return true;
  }

  #hearSettings(key: string, bytes: Uint8Array): boolean {
    const settings = this.#open(records.clusterSettings, key, bytes, ({ cluster }) => catalogKeys.cluster(cluster));
    if (!this.#isNewer(key, settings, this.settings)) return false;
    this.settings = settings;
    return true;
  }

  #hearRevocation(key: string, bytes: Uint8Array): boolean {
    const record = this.#open(revocationRecord, key, bytes, ({ target }) => catalogKeys.revocation(target));
    if (!this.#isNewer(key, record, this.revocations.get(record.value.target))) return false;
    this.revocations.set(record.value.target, record);
    return true;
  }

  #hearIndexPart(key: string, bytes: Uint8Array): boolean {
    const signed = this.#open(records.indexPart, key, bytes, ({ source, part }) => catalogKeys.indexPart(source, part));
    const { source, part } = signed.value;
    const parts = this.#indexes.get(source) ?? new Map<number, Signed<IndexPart>>();
    if (!this.#isNewer(key, signed, parts.get(part))) return false;
    this.#indexes.set(source, parts.set(part, signed));
    return true;
  }

  #hearEntry(key: string, bytes: Uint8Array): boolean {
    const entry = this.#open(records.entry, key, bytes, catalogKeys.file);
    if (!this.#isNewer(key, entry, this.entries.get(fileId(entry.value)))) return false;
    this.entries.set(fileId(entry.value), leanEntry(entry));
    return true;
  }

  #open<T>(type: RecordType<T>, key: string, bytes: Uint8Array, keyOf: (value: T) => string): Signed<T> {
    // The bytes are a window on the connection's buffer, which a kept record should not keep alive.
    const record = open(type, new Uint8Array(bytes), this.#keyring);
    if (keyOf(record.value) !== key)
      throw new HallpassError("untrusted", "it was signed for another key in the catalog");
    return record;
  }

  #isNewer(
    key: string,
    next: Signed<{ generation: number }>,
    known: Signed<{ generation: number }> | undefined,
  ): boolean {
    const [generation, had] = [next.value.generation, known?.value.generation ?? 0];
    return generation < had
      ? this.#ignore(key, "outdated", `generation ${generation} is behind ${had}`)
      : generation > had;
  }

  #ignore(key: string, why: keyof CatalogMirror["ignored"], reason: string): false {
    this.ignored[why]++;
    this.#log.warn({ key, reason, ignored: this.ignored }, "ignored a catalog value");
    return false;
  }
}
