import { setImmediate, setTimeout } from "node:timers/promises";

/** Time, as an argument, so that a test can move it. */
export interface Clock {
  /** Milliseconds since 1970. It may jump. */
  now(): number;
  /** Milliseconds since some start, for measuring how long something took. */
  monotonic(): number;
  /** Returns early, and quietly, when the signal aborts. Without a delay it waits for the event loop's next turn. */
  sleep(ms: number, signal?: AbortSignal): Promise<void>;
  /** Returns what cancels it. Until then it keeps the process alive, as `sleep` does. */
  after(ms: number, callback: () => void): () => void;
}

export const systemClock: Clock = {
  now: () => Date.now(),
  monotonic: () => performance.now(),
  sleep: (ms, signal) => (ms > 0 ? setTimeout(ms, undefined, { signal }).catch(() => undefined) : setImmediate()),
  after(ms, callback) {
    const timer = globalThis.setTimeout(callback, ms);
    return () => clearTimeout(timer);
  },
};
