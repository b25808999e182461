import { inBatches, jsonBytes } from "../../../rules/collect.ts";
import { Allowance } from "../../../rules/nodes/allowance.ts";
import type { Build } from "../../../schemas/build.ts";
import { MiB } from "../../../schemas/limits.ts";
import { unitMs } from "../../../schemas/time.ts";
import { reportRoom } from "../reports/sender.ts";
import { Refused } from "./refusal.ts";

/** Each is sent again after this long, in case the pipeline has lost it. */
const resendAfterMs = unitMs.h;
const mostRemembered = 100_000;
const mostWaitingBytes = 32 * MiB;

/** The pipeline keeps each build for a month, in the store that also holds the catalog. */
export const newBuildRates = {
  node: { burst: 16 * MiB, perSecond: (4 * MiB) / (unitMs.d / 1000) },
  cluster: { burst: 128 * MiB, perSecond: (16 * MiB) / (unitMs.d / 1000) },
};

/** Passes each build on once, however many nodes run it. */
export class BuildQueue {
  /** When each was taken, by id, oldest first. */
  readonly #taken = new Map<string, number>();
  #waiting: Build[] = [];
  #bytes = 0;
  readonly #ofCluster = new Allowance(newBuildRates.cluster);
  readonly #ofNode = new Map<string, Allowance>();

  lacks(id: string): boolean {
    return performance.now() > (this.#taken.get(id) ?? Number.NEGATIVE_INFINITY) + resendAfterMs;
  }

  add(id: string, build: Build, node: string): void {
    if (!this.lacks(id)) return;
    if (this.#bytes > mostWaitingBytes) throw new Refused(503, "the gateway cannot pass builds on at the moment");
    if (!this.#taken.delete(id)) this.#charge(node, jsonBytes(build));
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

  askAgain(): void {
    for (const id of this.#taken.keys()) this.#taken.set(id, Number.NEGATIVE_INFINITY);
  }

  forgetNode(node: string): void {
    this.#ofNode.delete(node);
  }

  #charge(node: string, bytes: number): void {
    const [own, now] = [this.#ofNode.get(node) ?? new Allowance(newBuildRates.node), performance.now()];
    this.#ofNode.set(node, own);
    if (own.take(bytes, now) || this.#ofCluster.take(bytes, now))
      throw new Refused(429, "this node or its cluster has sent more new builds than its limit", 60);
  }
}
