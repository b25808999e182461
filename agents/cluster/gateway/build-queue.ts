import { LRUCache } from "lru-cache";
import type { Clock } from "../../../clients/control/clock.ts";
import { jsonBytes } from "../../../rules/collections/lists.ts";
import { RateLimiter } from "../../../rules/nodes/rate-limiter.ts";
import type { Build } from "../../../schemas/images/build.ts";
import { MiB } from "../../../schemas/limits.ts";
import { unitMs } from "../../../schemas/time.ts";
import { ReportQueue } from "../runtime/report-queue.ts";
import { HttpError } from "./http-error.ts";

/** Each is sent again after this long, in case the pipeline has lost it. */
const resendAfterMs = unitMs.h;
const maxWaitingBytes = 32 * MiB;

/** The pipeline keeps each build for a month, in the store that also holds the catalog. */
export const newBuildRates = {
  node: { burst: 16 * MiB, perSecond: (4 * MiB) / (unitMs.d / 1000) },
  cluster: { burst: 128 * MiB, perSecond: (16 * MiB) / (unitMs.d / 1000) },
};

/** Passes each build on once, however many nodes run it. */
export class BuildQueue {
  readonly waiting = new ReportQueue<"inventory", Build>((builds) => ({ nodes: [], builds }));
  readonly #clock: Clock;
  /** When each was taken, by id. */
  readonly #taken = new LRUCache<string, number>({ maxSize: 100_000, sizeCalculation: () => 1 });
  readonly #ofCluster = new RateLimiter(newBuildRates.cluster);
  readonly #ofNode = new Map<string, RateLimiter>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  lacks(id: string): boolean {
    return this.#clock.monotonic() > (this.#taken.peek(id) ?? Number.NEGATIVE_INFINITY) + resendAfterMs;
  }

  add(id: string, build: Build, node: string): void {
    if (!this.lacks(id)) return;
    if (this.waiting.bytes > maxWaitingBytes)
      throw new HttpError(503, "the gateway cannot pass builds on at the moment");
    const bytes = jsonBytes(build);
    if (!this.#taken.has(id)) this.#charge(node, bytes);
    this.#taken.set(id, this.#clock.monotonic());
    this.waiting.push(build, bytes);
  }

  askAgain(): void {
    for (const id of [...this.#taken.rkeys()]) this.#taken.set(id, Number.NEGATIVE_INFINITY);
  }

  forgetNode(node: string): void {
    this.#ofNode.delete(node);
  }

  #charge(node: string, bytes: number): void {
    const [own, now] = [this.#ofNode.get(node) ?? new RateLimiter(newBuildRates.node), this.#clock.monotonic()];
    this.#ofNode.set(node, own);
    if (own.take(bytes, now) || this.#ofCluster.take(bytes, now))
      throw new HttpError(429, "this node or its cluster has sent more new builds than its limit", 60);
  }
}
