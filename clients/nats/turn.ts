import { randomUUID } from "node:crypto";
import type { JetStreamManager } from "nats";
import { KiB } from "../../schemas/limits.ts";
import { type Clock, systemClock } from "../control/clock.ts";
import { retry } from "../control/retry.ts";
import { addStream } from "./add-stream.ts";
import { apiErrorCode, apiErrors, isNoRoom, unless } from "./api-errors.ts";

export const turnStream = "hallpass-turn";

/** A turn that lasts so long is taken for a killed process's. */
const patienceMs = 15_000;
/** So that those who began to wait together do not take over together. */
const patienceSpreadMs = 5000;
const pollMs = 100;

/**
 * When two clients update or delete one stream at once, NATS miscounts what is reserved until it restarts, and may grant
 * more than it has. So processes take turns at that. The turn is an empty stream, as there may be no other to write to.
 */
export class Turn {
  readonly #manager: JetStreamManager;
  readonly #replicas: number;
  readonly #clock: Clock;

  constructor(manager: JetStreamManager, replicas: number, clock = systemClock) {
    this.#manager = manager;
    this.#replicas = replicas;
    this.#clock = clock;
  }

  async with<T>(task: () => Promise<T>): Promise<T> {
    const holder = randomUUID();
    while (!(await this.#take(holder))) await this.#waitForEnd();
    // A turn that cannot be ended is left like a killed process's, and takes nothing from the task's result.
    return task().finally(() => this.#end(holder).catch(() => undefined));
  }

  async #take(holder: string): Promise<boolean> {
    // NATS lets a stream be made twice with the same settings, so the description differs.
    const settings = { name: turnStream, description: holder, max_bytes: KiB, num_replicas: this.#replicas };
    try {
      await addStream(this.#manager, settings);
      return true;
    } catch (error) {
      if (apiErrorCode(error) === apiErrors.streamNameInUse) return false;
      // The task may be what gives room back.
      if (isNoRoom(error)) return true;
      throw error;
    }
  }

  async #waitForEnd(): Promise<void> {
    const deadline = this.#clock.monotonic() + patienceMs + Math.random() * patienceSpreadMs;
    const holder = await this.#holder();
    while (holder !== undefined && holder === (await this.#holder())) {
      if (this.#clock.monotonic() > deadline) return this.#end(holder);
      await this.#clock.sleep(pollMs * (0.5 + Math.random()));
    }
  }

  /** A cluster may not answer for a stream that is just being made or deleted. */
  async #holder(): Promise<string | undefined> {
    const ask = () => this.#manager.streams.info(turnStream).catch(unless(apiErrors.streamNotFound));
    const stream = await retry(ask, { clock: this.#clock, shouldRetry: (_, failures) => failures <= 3 });
    return stream && (stream.config.description ?? "");
  }

  /** The turn may be another's by now. NATS has no conditional deletion, so it can still pass on between the two requests. */
  async #end(holder: string): Promise<void> {
    if (holder !== (await this.#holder())) return;
    await this.#manager.streams.delete(turnStream).catch(unless(apiErrors.streamNotFound));
  }
}
