import { setImmediate } from "node:timers/promises";

/** A `Clock` that moves only when the test says so. */
export class FakeClock {
  #start;
  #elapsed = 0;
  #timers = new Set();
  #work = [];

  constructor(start = Date.parse("2030-01-01T00:00:00Z")) {
    this.#start = start;
  }

  now = () => this.#start + Math.floor(this.#elapsed);
  monotonic = () => this.#elapsed;

  after = (ms, callback) => {
    const timer = { at: this.#elapsed + Math.max(ms, 0), callback };
    this.#timers.add(timer);
    return () => void this.#timers.delete(timer);
  };

  sleep = (ms, signal) =>
    new Promise((resolve) => {
      if (signal?.aborted) return resolve();
      const end = () => resolve(cancel(), signal?.removeEventListener("abort", end));
      const cancel = this.after(ms, end);
      signal?.addEventListener("abort", end);
    });

  /** Time stands still until some real work, such as a thread's, has ended. */
  waitFor(work) {
    this.#work.push(work);
    return work;
  }

  /** Fires each timer that falls due, in order, and lets all that follows from it happen first. */
  async advance(ms = 0) {
    const until = this.#elapsed + ms;
    for (let atOnce = 0; ; ) {
      await setImmediate();
      for (; this.#work.length > 0; await setImmediate()) await Promise.allSettled(this.#work.splice(0));
      const next = [...this.#timers].reduce((a, b) => (b.at < a.at ? b : a), { at: Number.POSITIVE_INFINITY });
      if (next.at > until) break;
      atOnce = next.at === this.#elapsed ? atOnce + 1 : 0;
      if (atOnce > 10_000) throw new Error("something runs again and again without waiting");
      this.#elapsed = next.at;
      this.#timers.delete(next);
      next.callback();
    }
    this.#elapsed = until;
  }
}
