import { EventEmitter } from "node:events";
import type { ReportKind } from "../../../schemas/nats/report-types.ts";
import { type Content, maxReportBytes, type Report } from "./sender.ts";

interface Waiting<Item> {
  item: Item;
  bytes: number;
  settle?(error?: unknown): void;
}

/** Things that wait to be reported in batches. Whoever adds them decides how many may wait. */
export class ReportQueue<Kind extends ReportKind, Item> extends EventEmitter<{ change: [] }> {
  bytes = 0;
  readonly #pack: (items: Item[]) => Content<Kind>;
  readonly #limits: { maxBytes: number; maxItems: number };
  readonly #waiting: Waiting<Item>[] = [];
  /** After a failure it is sent again as it is, so that the pipeline can tell a repeat. */
  #first: { count: number; content: Content<Kind> } | undefined;

  constructor(
    pack: (items: Item[]) => Content<Kind>,
    { maxBytes = maxReportBytes, maxItems = Number.POSITIVE_INFINITY } = {},
  ) {
    super();
    this.#pack = pack;
    this.#limits = { maxBytes, maxItems };
  }

  get length(): number {
    return this.#waiting.length;
  }

  /** An item with `settle` gets one try, since whoever waits for it still has it. Any other stays until it is sent. */
  push(item: Item, bytes: number, settle?: Waiting<Item>["settle"]): void {
    this.bytes += bytes;
    if (this.#waiting.push({ item, bytes, settle }) === 1) this.emit("change");
  }

  /** What comes meanwhile gathers for the next time, or a busy process would sign a batch for every few items. */
  *batches(): Iterable<Report<Kind>> {
    for (let due = this.length; due > 0; ) {
      this.#first ??= this.#nextBatch();
      const { count, content } = this.#first;
      due -= count;
      yield {
        messages: () => [content],
        onSent: () => this.#remove(count),
        onFailure: (error) => this.#waiting[0]?.settle && this.#remove(count, error),
      };
    }
  }

  #nextBatch(): { count: number; content: Content<Kind> } {
    const { maxBytes, maxItems } = this.#limits;
    const items: Item[] = [];
    let total = 0;
    for (const { item, bytes } of this.#waiting) {
      total += bytes;
      if (items.length === maxItems || (items.length > 0 && total > maxBytes)) break;
      items.push(item);
    }
    return { count: items.length, content: this.#pack(items) };
  }

  #remove(count: number, error?: unknown): void {
    this.#first = undefined;
    for (const { bytes, settle } of this.#waiting.splice(0, count)) {
      this.bytes -= bytes;
      settle?.(error);
    }
    if (this.length > 0) this.emit("change");
  }
}
