import type { Reflected } from "../../../clients/kubernetes/reflector.ts";
import { withinWave } from "../../../rules/catalog/candidates.ts";
import type { Signed } from "../../../rules/catalog/envelope.ts";
import { sha256, type TrustMaterial } from "../../../rules/catalog/keys.ts";
import { lazyEntry } from "../../../rules/catalog/lazy-entry.ts";
import { tryVerifyRecord } from "../../../rules/catalog/verify-record.ts";
import { holdKey } from "../../../rules/sync/holds.ts";
import type { Grant, Hold } from "../../../rules/sync/in-force.ts";
import { records } from "../../../schemas/nats/records.ts";
import type { ClusterSettings, FileRef } from "../../../schemas/records/catalog.ts";
import { isHoldSecret, type StateSecret, secretNames } from "./secrets.ts";

/** The newest generations that the reader has seen. */
interface Floors {
  entry(file: FileRef): number;
  settings: number;
}

/**
 * Verifies the holds' Secrets. A new one is taken only if it is of nothing older than the reader has seen, so that a
 * hold can keep a version in force, and cannot bring one back.
 */
export class StoredHolds {
  readonly #trust: TrustMaterial;
  readonly #cluster: string;
  /** By the Secret's name. */
  #taken = new Map<string, Grant & { key: string }>();

  constructor(trust: TrustMaterial, cluster: string) {
    this.#trust = trust;
    this.#cluster = cluster;
  }

  read(secrets: ReadonlyMap<string, Reflected<StateSecret>>, floors: Floors) {
    const [earlier, holds, ignored] = [this.#taken, new Map<string, Hold>(), [] as string[]];
    // Thousands of holds can begin at once, under the same settings.
    const settings = new Map<string, Signed<ClusterSettings> | undefined>();
    this.#taken = new Map();
    for (const [name, { value: secret }] of secrets) {
      if (!isHoldSecret(name)) continue;
      const grant = earlier.get(name) ?? this.#verify(secret, floors, settings);
      if (secret.hold && grant && secretNames.hold(grant.key) === name && this.#isTrusted(grant)) {
        this.#taken.set(name, grant);
        holds.set(grant.key, { entry: grant.entry, settings: grant.settings, notes: secret.hold });
      } else ignored.push(name);
    }
    return { holds, ignored };
  }

  #verify(secret: StateSecret, floors: Floors, known: Map<string, Signed<ClusterSettings> | undefined>) {
    const hash = sha256(secret.settings ?? "");
    if (!known.has(hash))
      known.set(hash, tryVerifyRecord(records.clusterSettings, { bytes: secret.settings }, this.#trust));
    const [settings, signed] = [known.get(hash), tryVerifyRecord(records.entry, { bytes: secret.record }, this.#trust)];
    if (settings?.value.cluster !== this.#cluster || settings.value.generation < floors.settings) return undefined;
    if (!signed || signed.value.generation < floors.entry(signed.value)) return undefined;
    const grant = { entry: withinWave(lazyEntry(signed), secret.hold?.candidate, settings.value), settings };
    return { ...grant, key: holdKey(grant) };
  }

  #isTrusted({ entry, settings }: Grant): boolean {
    return [entry, settings].every(({ keyId }) => this.#trust.keyring.has(keyId));
  }
}
