import { LRUCache } from "lru-cache";
import type { Clock } from "../../../clients/control/clock.ts";
import { jsonBytes } from "../../../rules/collections/lists.ts";
import { RateLimiter } from "../../../rules/nodes/rate-limiter.ts";
import type { Build } from "../../../schemas/images/build.ts";
import { MiB } from "../../../schemas/limits.ts";
import { unitMs } from "../../../schemas/time.ts";
import { ReportQueue } from "../runtime/report-queue.ts";
import type { Report } from "../runtime/sender.ts";
import { HttpError } from "./http-error.ts";

const maxWaitingBytes = 32 * MiB;

const daily = (burst: number, perDay: number) => ({
  burst: burst * MiB,
  perSecond: (perDay * MiB) / (unitMs.d / 1000),
});

/** The pipeline keeps each for a month, in the store that also holds the fleet's state. */
export const newBuildRates = { node: daily(16, 4), cluster: daily(128, 16) };
export const newFunctionRates = { node: daily(32, 16), cluster: daily(128, 64) };

/** When each of a kind of thing is next due, by its build's id, and how many new ones may come. */
class Intake {
  readonly dueAt = new LRUCache<string, number>({ maxSize: 100_000, sizeCalculation: () => 1 });
  readonly ofNode = new Map<string, RateLimiter>();
  readonly #rates: typeof newBuildRates;
  readonly #ofCluster: RateLimiter;

  constructor(rates: typeof newBuildRates) {
    this.#rates = rates;
    this.#ofCluster = new RateLimiter(rates.cluster);
  }

  isDue(id: string, now: number): boolean {
    return now > (this.dueAt.peek(id) ?? Number.NEGATIVE_INFINITY);
  }

  bringForward(latest: () => number): void {
    for (const id of [...this.dueAt.rkeys()]) this.dueAt.set(id, Math.min(this.dueAt.peek(id) ?? 0, latest()));
  }

  /** A repeat is free. */
  admits(id: string, bytes: number, node: string, now: number): boolean {
    const own = this.ofNode.get(node) ?? new RateLimiter(this.#rates.node);
    this.ofNode.set(node, own);
    return this.dueAt.has(id) || !(own.take(bytes, now) || this.#ofCluster.take(bytes, now));
  }
}

/**
 * Passes each build on once, however many nodes run it, and again each hour in case the pipeline has lost it. Its functions
 * are many times larger, so they have a budget of their own, and go again only each day.
 */
export class BuildQueue {
  readonly #clock: Clock;
  readonly #builds = new Intake(newBuildRates);
  readonly #functions = new Intake(newFunctionRates);
  /** Functions that were past the budget, and are not asked for until then. */
  readonly #postponed = new LRUCache<string, number>({ max: 10_000 });
  readonly #waitingBuilds = new ReportQueue<"inventory", Build>((builds) => ({ nodes: [], builds }));
  readonly #waitingParts = new ReportQueue<"inventory", string>((functions) => ({ nodes: [], builds: [], functions }));

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  lacks(id: string): boolean {
    return this.#builds.isDue(id, this.#clock.monotonic());
  }

  lacksFunctions(id: string): boolean {
    const now = this.#clock.monotonic();
    return this.#functions.isDue(id, now) && now >= (this.#postponed.peek(id) ?? now);
  }

  add(id: string, build: Build, node: string): void {
    if (!this.lacks(id)) return;
    if (this.#waitingBuilds.bytes > maxWaitingBytes)
      throw new HttpError(503, "the gateway cannot pass builds on at the moment");
    const [bytes, now] = [jsonBytes(build), this.#clock.monotonic()];
    if (!this.#builds.admits(id, bytes, node, now))
      throw new HttpError(429, "this node or its cluster has sent more new builds than its limit", 60);
    this.#builds.dueAt.set(id, now + unitMs.h);
    this.#waitingBuilds.push(build, bytes);
  }

  /** It takes a build's parts only if they have all come. To refuse them never holds up a build. */
  addFunctions(id: string, parts: (string | undefined)[], node: string): void {
    if (!this.lacksFunctions(id) || !parts.every((part) => part !== undefined)) return;
    const [bytes, now] = [parts.reduce((total, part) => total + part.length, 0), this.#clock.monotonic()];
    if (this.#waitingParts.bytes > maxWaitingBytes) this.#postponed.set(id, now + 5 * unitMs.m);
    else if (!this.#functions.admits(id, bytes, node, now)) this.#postponed.set(id, now + unitMs.h);
    else {
      this.#functions.dueAt.set(id, now + unitMs.d);
      for (const part of parts) this.#waitingParts.push(part, jsonBytes(part));
    }
  }

  /** Functions go first, so that a build seldom arrives without them. */
  *batches(): Iterable<Report<"inventory">> {
    yield* this.#waitingParts.batches();
    yield* this.#waitingBuilds.batches();
  }

  /** A whole fleet reconnects at once, so the functions are spread over an hour. */
  askAgain(): void {
    this.#builds.bringForward(() => Number.NEGATIVE_INFINITY);
    this.#functions.bringForward(() => this.#clock.monotonic() + Math.random() * unitMs.h);
  }

  forgetNode(node: string): void {
    for (const intake of [this.#builds, this.#functions]) intake.ofNode.delete(node);
  }
}
