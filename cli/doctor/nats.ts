import { once } from "../../clients/control/once.ts";
import { silentLog } from "../../clients/logs/silent.ts";
import { Connection, hostOf } from "../../clients/nats/connection.ts";
import { type Greeting, readGreeting } from "../../clients/nats/greeting.ts";
import { whyUnsafe } from "../../clients/nats/server-version.ts";
import { Storage } from "../../clients/nats/storage.ts";
import { type NatsServer, roomWanted, type StorageFacts } from "../../rules/status/doctor/nats.ts";
import { sentence } from "../../rules/status/doctor/verdict.ts";
import type { PipelineConfig } from "../../schemas/config/pipeline-config.ts";
import type { NatsSettings } from "../../schemas/config/settings.ts";
import { codeOf, HallpassError, messageOf } from "../../schemas/errors.ts";
import { observerOf } from "../fleet/connect.ts";
import { cannotTell } from "./check.ts";

/** What can be found out about NATS itself. Each thing is asked for once, when a check first needs it. */
export class NatsFacts {
  readonly #config: PipelineConfig;
  readonly #timeoutMs: number;
  readonly #opened: Connection[] = [];

  constructor(config: PipelineConfig, timeoutMs: number) {
    this.#config = config;
    this.#timeoutMs = timeoutMs;
  }

  readonly servers = once(() =>
    Promise.all(
      this.#config.nats.url.split(",").map(async (url): Promise<NatsServer & Pick<Greeting, "certificate">> => {
        const address = hostOf(url.trim());
        try {
          const greeting = await readGreeting(address, this.#connectMs);
          const { version, jetstream: hasJetStream, certificate } = greeting;
          return { address, version, hasJetStream, certificate, unsafe: whyUnsafe(greeting) };
        } catch (error) {
          return { address, error: messageOf(error) };
        }
      }),
    ),
  );

  readonly observer = once(() => this.#connect(observerOf(this.#config)));
  readonly #writer = once(() => this.#connect(this.#config.nats));

  /** Whoever has only the observer's credential is not at fault for lacking the other. */
  async login(): Promise<{ servers: NatsServer[]; refusal?: string }> {
    const logins = Promise.all([
      this.observer(),
      this.#writer().catch((error) => isMissing(error) || Promise.reject(error)),
    ]);
    const [servers, refusal] = await Promise.all([this.servers(), logins.then(() => undefined, reasonOf)]);
    return { servers, refusal };
  }

  readonly storage = once(async () => {
    const connection = await this.#writer().catch((cause: unknown) => {
      if (!isMissing(cause)) throw cause;
      throw cannotTell("This needs the pipeline's credential. Run it where the file of nats.credentials is.", cause);
    });
    return Storage.open(connection, this.#config.nats.replicas).catch((cause: unknown) => {
      throw cannotTell(
        `JetStream did not list its streams: ${sentence(messageOf(cause))} Check that nats.credentials is the pipeline's.`,
        cause,
      );
    });
  });

  readonly trialWrite = once(async () => (await this.storage()).tryWrite());

  /** One reservation at a time, or they would count against each other. */
  async room(): Promise<StorageFacts> {
    const [storage, { refusal }] = [await this.storage(), await this.trialWrite()];
    const { usedBytes, missingBytes, streams } = storage;
    const { least, ample } = roomWanted(usedBytes);
    const hasAmpleRoom = await storage.hasRoomFor(ample);
    const hasLeastRoom = hasAmpleRoom || (await storage.hasRoomFor(least));
    const unreservableBytes = (await storage.canReserve(missingBytes)) ? undefined : missingBytes;
    return { usedBytes, streams, refusal, unreservableBytes, hasLeastRoom, hasAmpleRoom };
  }

  /** By NATS's clock, or by this machine's if that cannot be read. */
  async now(): Promise<number> {
    const trial = await this.trialWrite().catch(() => undefined);
    return Date.now() + (trial?.clock?.aheadMs ?? 0);
  }

  async close(): Promise<void> {
    await Promise.all(this.#opened.map((connection) => connection.close()));
  }

  /** Short enough that a server that hangs is a fault of its own check, and not a time-out of them all. */
  get #connectMs(): number {
    return Math.floor(Math.min(5000, this.#timeoutMs / (1 + this.#config.nats.url.split(",").length)));
  }

  async #connect(settings: NatsSettings): Promise<Connection> {
    const options = {
      name: "hallpass doctor",
      log: silentLog,
      deadlineMs: this.#connectMs / 2,
      timeoutMs: this.#connectMs,
    };
    const connection = await Connection.open(settings, options).catch((error: unknown) => {
      const cause = error instanceof HallpassError ? (error.cause ?? error) : error;
      throw cannotTell("There is no connection to NATS. See the check nats.", cause);
    });
    this.#opened.push(connection);
    return connection;
  }
}

function isMissing(error: unknown): boolean {
  return error instanceof Error && codeOf(error.cause) === "ENOENT";
}

function reasonOf(error: unknown): string {
  return messageOf(error instanceof Error ? (error.cause ?? error) : error);
}
