import { messageOf, Postponed } from "../../schemas/errors.ts";
import type { Log } from "../logs/log.ts";
import type { Clock } from "./clock.ts";

export interface Backoff {
  /** The first delay, 100 ms by default. Each later one is twice the last. */
  minDelayMs?: number;
  /** 5 s by default. */
  maxDelayMs?: number;
}

interface RetryOptions extends Backoff {
  clock: Pick<Clock, "sleep">;
  signal?: AbortSignal;
  /** By default every failure is retried, for ever. `failures` counts this one too. */
  shouldRetry?(error: unknown, failures: number): boolean;
  /** Called before each delay. */
  onFailure?(error: unknown): void;
}

/** Calls `task` until it succeeds. Once the signal has aborted, it throws the last failure. */
export async function retry<T>(task: () => Promise<T> | T, options: RetryOptions): Promise<T> {
  const { clock, signal, shouldRetry, onFailure } = options;
  for (let failures = 1; ; failures++) {
    try {
      return await task();
    } catch (error) {
      if (signal?.aborted || shouldRetry?.(error, failures) === false) throw error;
      onFailure?.(error);
      // A service may have said to stay away for longer.
      await clock.sleep(Math.max(backoffMs(failures, options), error instanceof Postponed ? error.afterMs : 0), signal);
      if (signal?.aborted) throw error;
    }
  }
}

/** It has jitter, so that a fleet does not retry in step. */
function backoffMs(failures: number, { minDelayMs = 100, maxDelayMs = 5000 }: Backoff = {}): number {
  return Math.min(maxDelayMs, minDelayMs * 2 ** (failures - 1)) * (0.75 + Math.random() / 4);
}

/** An `onFailure` that logs a reason once, however often it comes in a row. */
export function warnOnce(log: Log, message: string, fields: object = {}): (error: unknown) => void {
  let last: string | undefined;
  return (error) => {
    if (messageOf(error) !== last) log.warn({ ...fields, error: messageOf(error) }, message);
    last = messageOf(error);
  };
}
