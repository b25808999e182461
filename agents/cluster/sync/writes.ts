import pMap from "p-map";
import { hasStatus } from "../../../clients/kubernetes/api.ts";
import { messageOf } from "../../../schemas/errors.ts";

export interface Write {
  /** The file or object that it is for. */
  subject: string;
  run(): Promise<unknown>;
}

/** Makes writes a few at a time, so that one that fails holds up no other. */
export class Writes {
  /** Why the API server did not take a write, by its subject. */
  readonly failures = new Map<string, string>();
  /** Whether any failed for a reason other than that we were a moment behind. */
  #isNotable = false;

  readonly #signal: AbortSignal;

  /** Once the signal aborts, another replica may lead, and no more writes are started. */
  constructor(signal: AbortSignal) {
    this.#signal = signal;
  }

  async make(writes: Write[]): Promise<void> {
    this.#signal.throwIfAborted();
    const attempt = ({ subject, run }: Write) =>
      run().catch((error: unknown) => {
        this.failures.set(subject, messageOf(error));
        this.#isNotable ||= !hasStatus(error, 409) && !hasStatus(error, 404);
      });
    await pMap(writes, attempt, { concurrency: 8, signal: this.#signal });
  }

  throwIfNotable(): void {
    const first = [...this.failures].slice(0, 5).map((failure) => failure.join(": "));
    if (this.#isNotable) throw new Error(first.join("; "));
  }
}
