import type { Clock } from "../control/clock.ts";

const freshForMs = 1000;

export interface Usage {
  usedBytes: number;
  /** Not positive for a bucket that has no limit. */
  limitBytes: number;
}

/**
 * Keeps the last eighth of a key-value bucket from the records that can come in any number. NATS has only one limit for
 * a bucket, at which it would refuse a revocation or the workers' election like anything else.
 */
export class Headroom {
  readonly #read: () => Promise<Usage>;
  readonly #clock: Pick<Clock, "monotonic">;
  #seen: { usage: Promise<Usage | undefined>; at: number; addedBytes: number } | undefined;
  #inFlightBytes = 0;

  constructor(read: () => Promise<Usage>, clock: Pick<Clock, "monotonic">) {
    this.#read = read;
    this.#clock = clock;
  }

  /** Makes the write if the bucket then stays within `share` of its limit, and otherwise calls `ifFull` in its place. */
  async spend<T>(bytes: number, write: () => Promise<T>, ifFull: () => Promise<T>, share = 7 / 8): Promise<T> {
    if (!this.#seen || this.#clock.monotonic() > this.#seen.at + freshForMs) {
      // The write itself will say what is wrong with NATS, and the bucket's own limit still holds.
      const usage = this.#read().catch(() => undefined);
      this.#seen = { usage, at: this.#clock.monotonic(), addedBytes: 0 };
    }
    const seen = this.#seen;
    const { usedBytes = 0, limitBytes = 0 } = (await seen.usage) ?? {};
    if (limitBytes <= 0) return write();
    if (usedBytes + Math.max(seen.addedBytes, this.#inFlightBytes) + bytes > limitBytes * share) return ifFull();
    seen.addedBytes += bytes;
    // Other workers are spending the same room, so none may go far on one reading.
    if (seen.addedBytes > limitBytes / 128 && this.#seen === seen) this.#seen = undefined;
    this.#inFlightBytes += bytes;
    return write().finally(() => (this.#inFlightBytes -= bytes));
  }
}
