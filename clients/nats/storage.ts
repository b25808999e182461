import { DiscardPolicy, NatsError, type StreamInfo } from "nats";
import { messageOf } from "../../schemas/errors.ts";
import { streams } from "../../schemas/nats/subjects.ts";
import type { Connection } from "./connection.ts";
import { ScratchStreams, trialBytes } from "./scratch.ts";
import { leastStreamBytes } from "./stream-limits.ts";

const writeTimeoutMs = 3000;

/** What an account can learn of its server's storage. */
export class Storage {
  readonly #connection: Connection;
  readonly #scratch: ScratchStreams;
  /** Each of the account's streams, when this was opened. */
  readonly #all: StreamInfo[];

  private constructor(connection: Connection, scratch: ScratchStreams, all: StreamInfo[]) {
    this.#connection = connection;
    this.#scratch = scratch;
    this.#all = all;
  }

  static async open(connection: Connection, replicas: number): Promise<Storage> {
    const [manager, all] = [await connection.nats.jetstreamManager({ checkAPI: false }), [] as StreamInfo[]];
    const scratch = new ScratchStreams(manager, replicas);
    await scratch.sweep();
    for await (const stream of manager.streams.list()) all.push(stream);
    return new Storage(connection, scratch, all);
  }

  /** The pipeline's streams. */
  get streams() {
    return Object.values(streams).map((name) => {
      const found = this.#all.find(({ config }) => config.name === name);
      const { leader, replicas = [] } = found?.cluster ?? {};
      return {
        name,
        exists: found !== undefined,
        hasLeader: found?.config.num_replicas === 1 || Boolean(leader),
        usedBytes: found?.state.bytes ?? 0,
        limitBytes: found && found.config.max_bytes > 0 ? found.config.max_bytes : undefined,
        refusesWhenFull: found?.config.discard === DiscardPolicy.New,
        offline: replicas.filter(({ offline }) => offline).map(({ name }) => name),
      };
    });
  }

  /** In one replica. */
  get usedBytes(): number {
    return this.#total(({ state }) => state.bytes);
  }

  /** What the streams that are missing must reserve, at the least. */
  get missingBytes(): number {
    return this.streams.filter(({ exists }) => !exists).length * leastStreamBytes;
  }

  /** Stores a message. It gives how far the server's clock is ahead of ours, and why the write failed, if it did. */
  async tryWrite(): Promise<{ clock?: { aheadMs: number; errorMs: number }; refusal?: string }> {
    const askedAt = Date.now();
    const outcome = await this.#scratch.with(trialBytes, async ({ config, created }) => {
      const [errorMs, createdAt] = [(Date.now() - askedAt) / 2, Date.parse(created)];
      const refusal = await this.#connection.nats
        .jetstream()
        .publish(config.name, "probe", { timeout: writeTimeoutMs })
        .then(() => undefined, refusalIn);
      return { clock: { aheadMs: createdAt - askedAt - errorMs, errorMs }, refusal };
    });
    return outcome ?? { refusal: "it has no room for another stream" };
  }

  /** Whether the store's limit leaves room for so much more data. */
  async hasRoomFor(bytes: number): Promise<boolean> {
    // One server weighs a reservation against the other reservations alone, and a cluster also against what is used.
    const taken = this.#connection.nats.info?.cluster ? Math.max(this.#reserved, this.usedBytes) : this.#reserved;
    return this.canReserve(this.usedBytes + bytes - taken);
  }

  canReserve(bytes: number): Promise<boolean> {
    return this.#scratch.canReserve(bytes);
  }

  get #reserved(): number {
    return this.#total(({ config }) => Math.max(0, config.max_bytes));
  }

  #total(bytesOf: (stream: StreamInfo) => number): number {
    return this.#all.reduce((total, it) => total + (it.config.storage === "file" ? bytesOf(it) : 0), 0);
  }
}

/** Without a remedy, since the check gives its own. */
function refusalIn(error: unknown): string {
  if (!(error instanceof NatsError)) return messageOf(error);
  return error.api_error?.description ?? "it gave no answer";
}
