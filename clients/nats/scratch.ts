import { randomUUID } from "node:crypto";
import type { JetStreamManager, StreamInfo } from "nats";
import { KiB, MiB } from "../../schemas/limits.ts";
import { unitMs } from "../../schemas/time.ts";
import { systemClock } from "../control/clock.ts";
import { addStream } from "./add-stream.ts";
import { apiErrors, isNoRoom, unless } from "./api-errors.ts";
import { Turn } from "./turn.ts";

export const scratchPrefix = "hallpass-doctor-";

const abandonedAfterMs = unitMs.m;
/** A live process has deleted the stream that it measured with by then. */
const measuringMs = 250;
/** Of a stream that is made to be written to, and not to measure. */
export const trialBytes = KiB;
const mostBytes = 4 * MiB * MiB;

/**
 * NATS tells only the system account its clock and its `max_file_store`. Any other can find them by making an empty
 * stream, which is deleted at once.
 */
export class ScratchStreams {
  readonly #manager: JetStreamManager;
  readonly #replicas: number;

  constructor(manager: JetStreamManager, replicas: number) {
    this.#manager = manager;
    this.#replicas = replicas;
  }

  /** Nothing, if there is no room for it. */
  async with<T>(bytes: number, use: (stream: StreamInfo) => Promise<T>): Promise<T | undefined> {
    const name = scratchPrefix + randomUUID();
    const settings = { name, subjects: [name], max_bytes: Math.ceil(bytes), num_replicas: this.#replicas };
    const stream = await addStream(this.#manager, settings).catch((error) =>
      isNoRoom(error) ? undefined : Promise.reject(error),
    );
    return (
      stream && use(stream).finally(() => this.#manager.streams.delete(name).catch(unless(apiErrors.streamNotFound)))
    );
  }

  async canReserve(bytes: number): Promise<boolean> {
    return bytes <= 0 || ((await this.with(bytes, async () => true)) ?? false);
  }

  /** At most a sixth too low. It counts down, since a refusal is quick and takes no room from anyone else. */
  async reservableBytes(): Promise<number> {
    for (let bytes = mostBytes; bytes >= MiB; bytes /= 2 ** 0.25) if (await this.canReserve(bytes)) return bytes;
    return 0;
  }

  /** A process that was killed may have left one. One that measures has done its work by being made, so its age is no matter. */
  async sweep(): Promise<void> {
    const [{ streams }, names] = [this.#manager, [] as string[]];
    for await (const name of streams.names()) if (name.startsWith(scratchPrefix)) names.push(name);
    if (names.length === 0) return;
    await systemClock.sleep(measuringMs);
    const remove = async (name: string) => {
      const { config, created } = await streams.info(name);
      if (config.max_bytes > trialBytes || Date.now() - Date.parse(created) > abandonedAfterMs)
        await streams.delete(name);
    };
    // What cannot be removed now, as while a server is away, is left for the next.
    await new Turn(this.#manager, this.#replicas)
      .with(() => Promise.allSettled(names.map(remove)))
      .catch(() => undefined);
  }
}
