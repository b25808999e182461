import { randomUUID } from "node:crypto";
import type { JetStreamManager } from "nats";
import { KiB } from "../../schemas/limits.ts";
import { type Clock, systemClock } from "../control/clock.ts";
import { addStream } from "./add-stream.ts";
import { apiErrorCode, apiErrors, isNoRoom, unless } from "./api-errors.ts";

export const turnStream = "hallpass-turn";

/** A turn that lasts so long is taken for a killed process's. */
const patienceMs = 15_000;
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
    while (!(await this.#take())) await this.#waitForEnd();
    return task().finally(() => this.#end());
  }

  async #take(): Promise<boolean> {
    // NATS lets a stream be made twice with the same settings, so the description differs.
    const settings = { name: turnStream, description: randomUUID(), max_bytes: KiB, num_replicas: this.#replicas };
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
    const [holder, deadline] = [await this.#holder(), this.#clock.monotonic() + patienceMs];
    while (holder !== undefined && holder === (await this.#holder())) {
      if (this.#clock.monotonic() > deadline) return this.#end();
      await this.#clock.sleep(pollMs * (0.5 + Math.random()));
    }
  }

  async #holder(): Promise<string | undefined> {
    return (await this.#manager.streams.info(turnStream).catch(unless(apiErrors.streamNotFound)))?.created;
  }

  async #end(): Promise<void> {
    await this.#manager.streams.delete(turnStream).catch(unless(apiErrors.streamNotFound));
  }
}
