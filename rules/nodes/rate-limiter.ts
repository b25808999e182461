interface Rate {
  burst: number;
  perSecond: number;
}

/** A token bucket. It starts full. */
export class RateLimiter {
  readonly #rate: Rate;
  #left: number;
  #at = Number.NEGATIVE_INFINITY;

  constructor(rate: Rate) {
    this.#rate = rate;
    this.#left = rate.burst;
  }

  /** Takes `amount` and returns 0, or takes nothing and returns the seconds until it could. */
  take(amount: number, nowMs: number): number {
    const { burst, perSecond } = this.#rate;
    this.#left = Math.min(burst, this.#left + ((nowMs - this.#at) / 1000) * perSecond);
    this.#at = nowMs;
    if (amount > this.#left) return Math.ceil((amount - this.#left) / perSecond);
    this.#left -= amount;
    return 0;
  }
}
