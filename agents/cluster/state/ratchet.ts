import type { Signed } from "../../../rules/catalog/envelope.ts";
import type { Keyring } from "../../../rules/catalog/keys.ts";

/** Holds one record, and never goes back a generation for as long as the key that signed it is trusted. */
export class Ratchet<T extends { generation: number }> {
  #held: Signed<T> | undefined;
  #highest: { generation: number; keyId: string } | undefined;
  #last: { bytes: Uint8Array | undefined; keyring: Keyring } | undefined;

  /** Returns what it holds afterwards. `verify` runs once for each record and keyring. */
  offer(bytes: Uint8Array | undefined, keyring: Keyring, verify: () => Signed<T> | undefined): Signed<T> | undefined {
    if (this.#last?.keyring === keyring && this.#last.bytes === bytes) return this.#held;
    this.#last = { bytes, keyring };
    if (this.#highest && !keyring.has(this.#highest.keyId)) [this.#held, this.#highest] = [undefined, undefined];

    const offered = verify();
    if (offered && offered.value.generation >= (this.#highest?.generation ?? 0)) {
      this.#held = offered;
      this.#highest = { generation: offered.value.generation, keyId: offered.keyId };
    }
    return this.#held;
  }

  /** Lets go of the record, and remembers only its generation. */
  release(): void {
    [this.#held, this.#last] = [undefined, undefined];
  }
}
