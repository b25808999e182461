import type { Log } from "../../../clients/logs/log.ts";
import type { Signed } from "../../../rules/catalog/envelope.ts";
import type { Keyring } from "../../../rules/catalog/keys.ts";
import { lazyEntry } from "../../../rules/catalog/lazy-entry.ts";
import { fileId, selects } from "../../../rules/catalog/paths.ts";
import { type RecordCache, TrustStore, type Versioned } from "../../../rules/catalog/trust-store.ts";
import { verifyRecord } from "../../../rules/catalog/verify-record.ts";
import { HallpassError } from "../../../schemas/errors.ts";
import { type RecordType, records } from "../../../schemas/nats/records.ts";
import type { ClusterSettings, Entry, IndexPart, KeyList, Selector } from "../../../schemas/records/catalog.ts";
import type { HoldRelease } from "../../../schemas/records/holds.ts";
import type { Revocation } from "../../../schemas/records/revocation.ts";

/** The newest verified record under each key. What does not verify, or goes backwards, is counted and ignored. */
export class CatalogMirror {
  readonly ignored = { invalid: 0, untrusted: 0, outdated: 0 };
  /** By file id. */
  readonly entries: RecordCache<Entry>;
  /** By target. */
  readonly revocations: RecordCache<Revocation>;

  readonly #trust: TrustStore;
  readonly #settings: RecordCache<ClusterSettings>;
  readonly #releases: RecordCache<HoldRelease>;
  /** By source. */
  readonly #indexes = new Map<string, RecordCache<IndexPart>>();
  readonly #settingsKey: string;
  readonly #releaseKey: string;
  readonly #log: Log;

  constructor(root: Keyring, cluster: string, log: Log) {
    const trust = new TrustStore(root);
    [this.entries, this.revocations, this.#settings] = [trust.newCache(), trust.newCache(), trust.newCache()];
    this.#releases = trust.newCache();
    this.#trust = trust;
    this.#settingsKey = records.clusterSettings.key({ cluster });
    this.#releaseKey = records.holdRelease.key({ cluster });
    this.#log = log;
  }

  get keyList(): Signed<KeyList> | undefined {
    return this.#trust.keyList;
  }

  get settings(): Signed<ClusterSettings> | undefined {
    return this.#settings.get(this.#settingsKey);
  }

  /** The ids of the holds that someone has ended. */
  get released(): Set<string> {
    return new Set(this.#releases.get(this.#releaseKey)?.value.holds);
  }

  indexOf(source: string): Iterable<Signed<IndexPart>> {
    return this.#indexes.get(source)?.values() ?? [];
  }

  /** Tells whether the value was news. */
  receive(key: string, bytes: Uint8Array): boolean {
    try {
      // The bytes are a window on the connection's buffer, which a kept record should not keep alive.
      return this.#take(key, new Uint8Array(bytes));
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

  #take(key: string, bytes: Uint8Array): boolean {
    const trust = this.#trust;
    const verified = <T>(type: RecordType<T>) => verifyRecord(type, { key, bytes }, trust);
    const keep = <T extends Versioned>(cache: RecordCache<T>, id: string, record: Signed<T>) =>
      this.#isNewer(key, record.value, cache.generationOf(id)) && cache.update(id, record);

    if (key === records.keyList.key()) {
      const list = verified(records.keyList);
      return this.#isNewer(key, list.value, trust.generation) && trust.update(list);
    }
    if (key === this.#settingsKey) return keep(this.#settings, key, verified(records.clusterSettings));
    if (key === this.#releaseKey) return keep(this.#releases, key, verified(records.holdRelease));
    if (key.startsWith("revocations.")) {
      const revocation = verified(records.revocation);
      return keep(this.revocations, revocation.value.target, revocation);
    }
    if (key.startsWith("index.")) {
      const part = verified(records.indexPart);
      const parts = this.#indexes.get(part.value.source) ?? trust.newCache();
      this.#indexes.set(part.value.source, parts);
      return keep(parts, key, part);
    }
    const entry = lazyEntry(verified(records.entry));
    return keep(this.entries, fileId(entry.value), entry);
  }

  #isNewer(key: string, { generation }: Versioned, had: number): boolean {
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
