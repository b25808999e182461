import type { Clock } from "../../../clients/control/clock.ts";

/**
 * Calls `send` when the fingerprint has changed, or is due for a repeat. Each repeat doubles the time to the next.
 * A send that fails stays due, for its controller to retry.
 */
export function sender(clock: Pick<Clock, "monotonic">, minRepeatMs: number, maxRepeatMs = minRepeatMs) {
  let last: { fingerprint: string; at: number; repeatMs: number } | undefined;
  return async (fingerprint: string, send: () => Promise<unknown>): Promise<void> => {
    const same = last?.fingerprint === fingerprint ? last : undefined;
    if (same && clock.monotonic() < same.at + same.repeatMs) return;
    await send();
    const repeatMs = same ? Math.min(2 * same.repeatMs, maxRepeatMs) : minRepeatMs;
    last = { fingerprint, at: clock.monotonic(), repeatMs };
  };
}

/** Tells whether a value differs from the one before, so that the log does not repeat itself. */
export function changeDetector(): (value: unknown) => boolean {
  let last: string | undefined;
  return (value) => {
    const previous = last;
    last = JSON.stringify(value);
    return last !== previous;
  };
}
