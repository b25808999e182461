import type { Log } from "../logs/log.ts";
import type { Clock } from "./clock.ts";
import { type Backoff, retry, warnOnce } from "./retry.ts";

/** A cache, or anything else that says when it has changed. */
export interface Source {
  /** While this is false, what watches it does not run: an object that has not been listed yet would look deleted. */
  readonly hasSynced?: boolean;
  on(event: "change", listener: () => void): unknown;
  off(event: "change", listener: () => void): unknown;
}

/** When a controller runs. It always runs once at the start, when its caches have synced. */
export interface Schedule extends Backoff {
  name: string;
  /** A change in any of these starts a run, even during the delay after a failure. */
  watches?: readonly (Source | undefined)[];
  /** It runs again this long after a run, whether or not anything has changed. */
  resyncMs?: number;
  /** After a change it waits this long for more. */
  debounceMs?: number;
  /** What is logged when a run fails. */
  warning: string;
}

// biome-ignore lint/suspicious/noConfusingVoidType: most runs have nothing to say, and need no return statement.
export type Result = { requeueAfterMs: number } | undefined | void;

export interface Controller extends Schedule {
  reconcile(now: number): Promise<Result> | Result;
  /** For the table that lists it to call at the end, once the rows beside it have stopped too. */
  finalize?(): Promise<void>;
}

interface Steps<Desired> {
  /** What should be, from the caches and the time. It does no I/O, and gives nothing while it cannot tell. */
  desired(now: number): Desired | undefined;
  /** Writes the difference. */
  apply(desired: Desired): Promise<Result> | Result;
}

export function defineController<Desired>({ desired, apply, ...schedule }: Schedule & Steps<Desired>): Controller {
  return {
    ...schedule,
    reconcile(now) {
      const state = desired(now);
      return state === undefined ? undefined : apply(state);
    },
  };
}

export interface RunnerPorts {
  clock: Clock;
  log: Log;
  signal: AbortSignal;
  countRun?(controller: string, result: "success" | "error"): void;
}

/** About 25 days. Node fires a longer timer at once, so the controller would run without pause. */
const maxTimerMs = 2 ** 31 - 1;

/**
 * Runs a controller until the signal aborts, one run at a time, and returns when the last has ended. Changes during a
 * run become one more run, and a run that fails is retried.
 */
export async function runController(controller: Controller, ports: RunnerPorts): Promise<void> {
  const { name, watches = [], resyncMs = Number.POSITIVE_INFINITY, debounceMs = 0, warning } = controller;
  const { clock, log, signal, countRun } = ports;
  let isDirty = false;
  let wake: (() => void) | undefined;

  function onChange(): void {
    isDirty = true;
    wake?.();
  }

  async function sleep(ms: number): Promise<void> {
    if (!isDirty && !signal.aborted) {
      const cancel = Number.isFinite(ms) ? clock.after(Math.min(ms, maxTimerMs), () => wake?.()) : undefined;
      await new Promise<void>((resolve) => (wake = resolve));
      cancel?.();
    }
    // Even with no debounce, a burst of events that arrived together makes one run.
    await clock.sleep(isDirty ? debounceMs : 0, signal);
  }

  async function run(): Promise<number> {
    isDirty = false;
    if (watches.some((it) => it?.hasSynced === false)) return resyncMs;
    const result = await controller.reconcile(clock.now());
    countRun?.(name, "success");
    return Math.min(result?.requeueAfterMs ?? resyncMs, resyncMs);
  }

  for (const source of watches) source?.on("change", onChange);
  signal.addEventListener("abort", onChange);
  for (await clock.sleep(0); !signal.aborted; ) {
    const warn = warnOnce(log, warning, { controller: name });
    const onFailure = (error: unknown) => {
      countRun?.(name, "error");
      warn(error);
    };
    // It gives up only when the signal has aborted.
    await retry(run, { ...controller, clock: { sleep }, signal, onFailure }).then(sleep, () => undefined);
  }
  for (const source of watches) source?.off("change", onChange);
}
