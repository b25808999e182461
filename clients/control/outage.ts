import { messageOf, Postponed } from "../../schemas/errors.ts";
import type { Clock } from "./clock.ts";

/** Turns callers away from a service that has failed, so that they do not each wait to find that out. */
export class Outage {
  readonly #clock: Clock;
  readonly #restMs: number;
  #current: { until: number; message: string } | undefined;

  constructor(clock: Clock, restMs: number) {
    this.#clock = clock;
    this.#restMs = restMs;
  }

  throwIfResting(): void {
    if (!this.#current) return;
    const leftMs = this.#current.until - this.#clock.monotonic();
    if (leftMs > 0) throw new Postponed(this.#current.message, Number.isFinite(leftMs) ? leftMs : this.#restMs);
  }

  /** Starts a rest, for as long as the service asked if it did. Returns the error for those who were waiting. */
  rest(cause: unknown): Postponed {
    const afterMs = cause instanceof Postponed ? cause.afterMs : this.#restMs;
    this.#current = { until: this.#clock.monotonic() + afterMs, message: messageOf(cause) };
    return new Postponed(messageOf(cause), afterMs, { cause });
  }

  /** Starts a rest that lasts until `end`, or until another replaces it. */
  hold(message: string): Postponed {
    this.#current = { until: Number.POSITIVE_INFINITY, message };
    return new Postponed(message, this.#restMs);
  }

  end(): void {
    this.#current = undefined;
  }
}
