import { crc32 } from "node:zlib";
import { Rerunner } from "../../../clients/rerunner.ts";
import { nextGeneration } from "../../../rules/catalog/next-entry.ts";
import type { Holdings } from "../../../rules/sync/holdings.ts";
import { fileId } from "../../../rules/sync/paths.ts";
import type { FileRef } from "../../../schemas/catalog.ts";
import { messageOf } from "../../../schemas/errors.ts";
import { mostShards, reportEveryMs, reports } from "../../../schemas/reports.ts";
import type { AgentContext } from "../context.ts";
import { reportRoom, type Sender } from "./sender.ts";

/** A file is `Pending` for a moment on its way in, which is not worth a report. */
const patienceMs = 3000;

/**
 * Tells the pipeline what the cluster has. A shard is sent when it changes. Each heartbeat sends one more, in turn,
 * so that traffic is the same for any size of cluster and a lost report is made good.
 */
export class StatusReporter {
  readonly #cluster: string;
  readonly #send: Sender;
  readonly #flusher: Rerunner;
  #holdings: Holdings | undefined;
  #unsettledSince: number | undefined;
  /** Each shard as it was last sent. */
  readonly #sent = new Map<number, string>();
  #shards = 1;
  #beats = 0;
  #generation = 0;

  constructor(send: Sender, { config, log, signal }: Pick<AgentContext, "config" | "log" | "signal">) {
    this.#cluster = config.cluster;
    this.#send = send;
    const onError = (error: unknown) => log.warn({ error: messageOf(error) }, "cannot report, and will try again");
    this.#flusher = new Rerunner(() => this.#flush(), onError, signal);
  }

  /** The heartbeat comes from here too, so a cluster whose sync has stopped falls silent. */
  update(holdings: Holdings, isSettled: boolean): void {
    const now = performance.now();
    this.#unsettledSince = isSettled ? undefined : (this.#unsettledSince ?? now);
    if (now < (this.#unsettledSince ?? -patienceMs) + patienceMs) return;

    const beats = Math.floor(now / reportEveryMs);
    if (beats > this.#beats) this.#sent.delete(beats % this.#shards);
    [this.#holdings, this.#beats] = [holdings, beats];
    this.#flusher.request();
  }

  /** For when NATS may have lost what it was sent. */
  readonly resend = (): void => this.#sent.clear();

  async #flush(): Promise<void> {
    if (!this.#holdings) return;
    const parts = split(this.#holdings, this.#shards);
    if (parts.length !== this.#shards) this.#sent.clear();
    this.#shards = parts.length;

    for (const [shard, { part, text }] of parts.entries()) {
      if (this.#sent.get(shard) === text) continue;
      this.#generation = nextGeneration({ generation: this.#generation }, Date.now());
      const place = { cluster: this.#cluster, generation: this.#generation, shard, shards: parts.length };
      await this.#send("status", reports.status, { ...place, ...part });
      this.#sent.set(shard, text);
    }
  }
}

/** Into `count` shards, or as many more as it takes for each to fit a report. */
function split(holdings: Holdings, count: number): { part: Holdings; text: string }[] {
  const shards = Array.from(
    { length: count },
    (): Holdings => ({ ...holdings, follows: [], files: [], revocations: [] }),
  );
  const shardOf = (file: FileRef) => shards[crc32(fileId(file)) % count];
  for (const selector of holdings.follows) shardOf(selector)?.follows.push(selector);
  for (const file of holdings.files) shardOf(file)?.files.push(file);

  for (const it of holdings.revocations) shards[crc32(it.target) % count]?.revocations.push(it);
  const parts = shards.map((part) => ({ part, text: JSON.stringify(part) }));
  const fits = parts.every(({ text }) => Buffer.byteLength(text) <= reportRoom);
  return fits || count >= mostShards ? parts : split(holdings, count * 2);
}
