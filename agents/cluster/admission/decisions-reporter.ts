import { randomUUID } from "node:crypto";
import { MiB } from "../../../schemas/limits.ts";
import { type DecisionRecord, maxDecisions } from "../../../schemas/records/reports.ts";
import { ReportQueue } from "../runtime/report-queue.ts";
import type { Reporter } from "../runtime/sender.ts";

const maxWaiting = 5000;
const maxWaitingBytes = 32 * MiB;

/** Sends admission's decisions in batches. A review never waits for it. */
export function decisionsReporter({
  decisions,
}: {
  decisions: DecisionQueue | undefined;
}): Reporter<"decisions"> | undefined {
  return (
    decisions && {
      name: "decisions",
      kind: "decisions",
      watches: [decisions.queue],
      debounceMs: 100,
      flushesAtEnd: true,
      warning: "cannot report decisions, and will try again",
      collect: () => decisions.queue.batches(),
    }
  );
}

/** What does not fit is dropped and counted. */
export class DecisionQueue {
  dropped = 0;
  #reportedDrops = 0;
  readonly queue = new ReportQueue<"decisions", DecisionRecord>(
    (decisions) => {
      const dropped = this.dropped - this.#reportedDrops;
      this.#reportedDrops = this.dropped;
      return { id: randomUUID(), decisions, dropped };
    },
    { maxItems: maxDecisions },
  );

  add(decision: DecisionRecord): void {
    // No flood of other decisions may hide that the glass was broken.
    const room = decision.outcome === "break-glass" ? 2 : 1;
    if (this.queue.length >= room * maxWaiting || this.queue.bytes >= room * maxWaitingBytes) this.dropped++;
    else if ("shape" in decision && decision.shape)
      this.queue.push(decision, Buffer.byteLength(JSON.stringify(decision)));
    else this.queue.push(decision, maxBytesOf(decision));
  }
}

/** A bound that saves writing each one out twice. Its text is printable, so a character takes at most 3 bytes as JSON. */
function maxBytesOf(value: unknown): number {
  if (typeof value !== "object" || value === null) return typeof value === "string" ? 3 * value.length + 2 : 8;
  let bytes = 2;
  for (const part of Object.values(value)) bytes += 16 + maxBytesOf(part);
  return bytes;
}
