import type { KeyList } from "../../schemas/records/catalog.ts";
import type { Signed } from "./envelope.ts";
import { type Keyring, keyringOf, type TrustMaterial } from "./keys.ts";

export type Versioned = { generation: number };

/** The newest list of pipeline keys. What a withdrawn key signed leaves every cache at once. */
export class TrustStore implements TrustMaterial {
  readonly root: Keyring;
  keyring: Keyring = new Map();
  keyList: Signed<KeyList> | undefined;
  readonly #caches: Map<string, Signed<unknown>>[] = [];

  constructor(root: Keyring) {
    this.root = root;
  }

  get generation(): number {
    return this.keyList?.value.generation ?? 0;
  }

  /** Takes a verified list unless it is behind, and tells whether it did. */
  update(list: Signed<KeyList>): boolean {
    if (list.value.generation < this.generation) return false;
    [this.keyring, this.keyList] = [keyringOf(list.value), list];
    for (const held of this.#caches) {
      for (const [id, { keyId }] of held) if (!this.keyring.has(keyId)) held.delete(id);
    }
    return true;
  }

  newCache<T extends Versioned>(): RecordCache<T> {
    const cache = new RecordCache<T>(this);
    this.#caches.push(cache);
    return cache;
  }
}

/**
 * The newest verified record under each id. None goes back a generation while the key that signed it is trusted. A
 * withdrawn key sets no floor: it may have been stolen, and have signed a generation that nothing could pass.
 */
export class RecordCache<T extends Versioned> extends Map<string, Signed<T>> {
  readonly #released = new Map<string, { generation: number; keyId: string }>();
  readonly #trust: TrustMaterial;

  constructor(trust: TrustMaterial) {
    super();
    this.#trust = trust;
  }

  generationOf(id: string): number {
    const floor = this.#released.get(id);
    if (floor) return this.#trust.keyring.has(floor.keyId) ? floor.generation : 0;
    return this.get(id)?.value.generation ?? 0;
  }

  /** Takes a verified record unless it is behind, and tells whether it did. */
  update(id: string, record: Signed<T>): boolean {
    if (record.value.generation < this.generationOf(id)) return false;
    this.#released.delete(id);
    this.set(id, record);
    return true;
  }

  /** Lets go of a record. Its generation stays, or a deletion would clear the way for a replay. */
  release(id: string): void {
    const record = this.get(id);
    if (record) this.#released.set(id, { generation: record.value.generation, keyId: record.keyId });
    this.delete(id);
  }
}
