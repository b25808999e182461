import { type Clock, systemClock } from "./clock.ts";

/** The time by a server's clock, which all its clients then share. Until the server has told it, it is this machine's. */
export class RemoteClock {
  readonly #own: Clock;
  /** From the monotonic clock, so that a jump of this machine's changes nothing. */
  #offsetMs: number | undefined;

  constructor(own = systemClock) {
    this.#own = own;
  }

  readonly now = (): number =>
    this.#offsetMs === undefined ? this.#own.now() : Math.floor(this.#own.monotonic() + this.#offsetMs);

  /** How far this machine's clock is ahead, if that is known. */
  get aheadMs(): number | undefined {
    return this.#offsetMs === undefined ? undefined : this.#own.now() - this.now();
  }

  /**
   * Call it as a request leaves, and give its result the time in the answer, with how far that was rounded down. The
   * server read its clock at some moment of the round trip, so the time moves only as far as that proves it wrong.
   */
  startReading(): (time: number, precisionMs: number) => void {
    const askedAt = this.#own.monotonic();
    return (time, precisionMs) => {
      const answeredAt = this.#own.monotonic();
      const offsetMs = this.#offsetMs ?? this.#own.now() - answeredAt;
      this.#offsetMs = Math.min(Math.max(offsetMs, time - answeredAt), time + precisionMs - askedAt);
    };
  }
}
