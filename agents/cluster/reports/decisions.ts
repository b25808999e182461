import { randomUUID } from "node:crypto";
import { pause } from "../../../clients/pause.ts";
import { Rerunner } from "../../../clients/rerunner.ts";
import { messageOf } from "../../../schemas/errors.ts";
import { MiB } from "../../../schemas/limits.ts";
import { type DecisionRecord, type DecisionsReport, mostDecisions, reports } from "../../../schemas/reports.ts";
import type { AgentContext } from "../context.ts";
import { reportRoom, type Sender } from "./sender.ts";

const mostWaiting = 5000;
const mostWaitingBytes = 32 * MiB;
const gatherMs = 100;

/** Sends admission's decisions in batches. A review never waits for it, and what does not fit is dropped and counted. */
export class DecisionReporter {
  readonly #cluster: string;
  readonly #send: Sender;
  readonly #flusher: Rerunner;
  readonly #waiting: { decision: DecisionRecord; bytes: number }[] = [];
  #waitingBytes = 0;
  /** It is sent again as it is, so that a repeat has the same id. */
  #batch: DecisionsReport | undefined;
  #dropped = 0;
  droppedInAll = 0;

  constructor(send: Sender, { config, log, signal }: Pick<AgentContext, "config" | "log" | "signal">) {
    this.#cluster = config.cluster;
    this.#send = send;
    const onError = (error: unknown) =>
      log.warn({ error: messageOf(error) }, "cannot report decisions, and will try again");
    this.#flusher = new Rerunner(() => this.#flush(), onError, signal);
  }

  readonly record = (decision: DecisionRecord): void => {
    // No flood of other decisions may hide that the glass was broken.
    const room = decision.outcome === "break-glass" ? 2 : 1;
    if (this.#waiting.length >= room * mostWaiting || this.#waitingBytes >= room * mostWaitingBytes) {
      this.#dropped++;
      this.droppedInAll++;
      return;
    }
    const bytes =
      "shape" in decision && decision.shape ? Buffer.byteLength(JSON.stringify(decision)) : mostBytesOf(decision);
    this.#waitingBytes += bytes;
    if (this.#waiting.push({ decision, bytes }) === 1 && !this.#batch) this.#flusher.requestIn(gatherMs);
  };

  /** One last try, which cannot hold up the end for long. */
  async close(): Promise<void> {
    const done = new AbortController();
    const last = this.#flusher.idle().then(() => this.#flush());
    await Promise.race([last.catch(() => undefined), pause(1000, done.signal)]);
    done.abort();
  }

  async #flush(): Promise<void> {
    // What comes meanwhile gathers for the next time, or a busy replica would sign a batch for every few reviews.
    for (let due = this.#waiting.length; this.#batch ?? due > 0; ) {
      if (!this.#batch) {
        this.#batch = this.#nextBatch();
        due -= this.#batch.decisions.length;
      }
      await this.#send("decisions", reports.decisions, this.#batch);
      this.#batch = undefined;
    }
    if (this.#waiting.length > 0) this.#flusher.requestIn(gatherMs);
  }

  #nextBatch(): DecisionsReport {
    let bytes = 0;
    const firstLeft = this.#waiting.findIndex((it, position) => {
      bytes += it.bytes;
      return position === mostDecisions || (position > 0 && bytes > reportRoom);
    });
    const taken = this.#waiting.splice(0, firstLeft < 0 ? mostDecisions : firstLeft);
    for (const it of taken) this.#waitingBytes -= it.bytes;
    const decisions = taken.map(({ decision }) => decision);
    const batch = { cluster: this.#cluster, id: randomUUID(), decisions, dropped: this.#dropped };
    this.#dropped = 0;
    return batch;
  }
}

/** A bound that saves writing each one out twice. Its text is printable, so a character takes at most 3 bytes as JSON. */
function mostBytesOf(value: unknown): number {
  if (typeof value !== "object" || value === null) return typeof value === "string" ? 3 * value.length + 2 : 8;
  let bytes = 2;
  for (const part of Object.values(value)) bytes += 16 + mostBytesOf(part);
  return bytes;
}
