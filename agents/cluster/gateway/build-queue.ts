import { inBatches, jsonBytes } from "../../../rules/collect.ts";
import type { Build } from "../../../schemas/build.ts";
import { MiB } from "../../../schemas/limits.ts";
import { unitMs } from "../../../schemas/time.ts";
import { reportRoom } from "../reports/sender.ts";
import { Refused } from "./refusal.ts";

/** Each is sent again after this long, in case the pipeline has lost it. */
const resendAfterMs = 6 * unitMs.h;
const mostRemembered = 100_000;
const mostWaitingBytes = 32 * MiB;

/** Passes each build on once, however many nodes run it. */
export class BuildQueue {
  /** When each was taken, by id, oldest first. */
  readonly #taken = new Map<string, number>();
  #waiting: Build[] = [];
  #bytes = 0;

  lacks(id: string): boolean {
    return performance.now() > (this.#taken.get(id) ?? Number.NEGATIVE_INFINITY) + resendAfterMs;
  }

  add(id: string, build: Build): void {
    if (!this.lacks(id)) return;
    if (this.#bytes > mostWaitingBytes) throw new Refused(503, "the gateway cannot pass builds on at the moment");
    this.#taken.delete(id);
    const [oldest = ""] = this.#taken.keys();
    if (this.#taken.size >= mostRemembered) this.#taken.delete(oldest);
    this.#taken.set(id, performance.now());
    this.#waiting.push(build);
    this.#bytes += jsonBytes(build);
  }

  /** What could not be sent stays. */
  async drain(send: (builds: Build[]) => Promise<void>): Promise<void> {
    for (const batch of inBatches([...this.#waiting], jsonBytes, reportRoom)) {
      await send(batch);
      this.#waiting = this.#waiting.slice(batch.length);
      for (const build of batch) this.#bytes -= jsonBytes(build);
    }
  }

  forget(): void {
    this.#taken.clear();
  }
}
