import { messageOf } from "../../schemas/errors.ts";
import type { Clock } from "../control/clock.ts";
import { coalesce } from "../control/coalesce.ts";
import { Outage } from "../control/outage.ts";
import { resolveTimeoutMs } from "./refs.ts";

const restMs = 5000;
/** Longer than `ls-remote` may take, so that a silent server is reported as that, and not as a long fetch. */
const maxWaitMs = resolveTimeoutMs + 5000;

/** Runs a refresh for its callers, one at a time. Each caller gets the result of a run that began after its call. */
export class Refresher<T> {
  readonly #refresh: () => Promise<T>;
  readonly #clock: Clock;
  readonly #outage: Outage;
  readonly #waiting = new Set<(error: unknown) => void>();
  /** Why the last run failed, if it did. */
  #failure: string | undefined;

  /** Asks the server even during a rest, and waits for as long as git may take. */
  readonly patiently = coalesce(() => this.#run());

  constructor(refresh: () => Promise<T>, clock: Clock) {
    this.#refresh = refresh;
    this.#clock = clock;
    this.#outage = new Outage(clock, restMs);
  }

  /** For a caller that holds a slot which other sources need. It gets `Postponed` in place of a long wait. */
  async promptly(): Promise<T> {
    this.#outage.throwIfResting();
    this.#holdIfFailing();
    return new Promise((resolve, reject) => {
      this.#waiting.add(reject);
      void this.patiently()
        .then(resolve, reject)
        .finally(() => this.#waiting.delete(reject));
    });
  }

  async #run(): Promise<T> {
    this.#holdIfFailing();
    const cancel = this.#clock.after(maxWaitMs, () => this.#turnAway(this.#outage.hold(this.#stillFetching())));
    try {
      const result = await this.#refresh();
      this.#failure = undefined;
      this.#outage.end();
      return result;
    } catch (error) {
      this.#failure = messageOf(error);
      this.#turnAway(this.#outage.rest(error));
      throw error;
    } finally {
      cancel();
    }
  }

  /** One caller finds out whether the server is back. Were all to wait with it, each try would fill the slots again. */
  #holdIfFailing(): void {
    if (this.#failure !== undefined) this.#outage.hold(this.#failure);
  }

  /** That includes those who wait for the next run, which would most likely fare no better. */
  #turnAway(error: unknown): void {
    for (const reject of this.#waiting) reject(error);
    this.#waiting.clear();
  }

  #stillFetching(): string {
    const before = this.#failure === undefined ? "" : ` The last attempt failed: ${this.#failure}`;
    return `a fetch has taken over ${maxWaitMs / 1000} s, and is still running.${before}`;
  }
}
