import { setImmediate } from "node:timers/promises";
import { delayAfter } from "./pause.ts";

/** Runs a task whenever asked, one run at a time. Requests during a run become one more run, and a failure is retried. */
export class Rerunner {
  readonly #task: () => Promise<void> | void;
  readonly #onError: (error: unknown) => void;
  readonly #signal: AbortSignal;
  #running: Promise<void> | undefined;
  #timer: NodeJS.Timeout | undefined;
  #isWanted = false;
  #failures = 0;

  constructor(task: () => Promise<void> | void, onError: (error: unknown) => void, signal: AbortSignal) {
    this.#task = task;
    this.#onError = onError;
    this.#signal = signal;
  }

  readonly request = (): void => {
    this.#isWanted = true;
    this.#running ??= this.#run();
  };

  /** Replaces any earlier delayed request. */
  requestIn(ms: number): void {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(this.request, ms).unref();
  }

  async idle(): Promise<void> {
    await this.#running;
  }

  async #run(): Promise<void> {
    do {
      // A burst of events that arrived together makes one run.
      await setImmediate();
      this.#isWanted = false;
      if (this.#signal.aborted) break;
      try {
        await this.#task();
        this.#failures = 0;
      } catch (error) {
        if (!this.#signal.aborted) this.#onError(error);
        this.requestIn(delayAfter(error, this.#failures++));
      }
    } while (this.#isWanted);
    this.#running = undefined;
  }
}
