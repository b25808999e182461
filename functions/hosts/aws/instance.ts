import { flushLogs, type Log } from "../../../clients/logs/log.ts";
import { Connection } from "../../../clients/nats/connection.ts";
import { ensureStreams } from "../../../clients/nats/streams.ts";
import type { PipelineConfig } from "../../../schemas/config/pipeline-config.ts";
import { messageOf } from "../../../schemas/errors.ts";
import { publishKeyList } from "../../reconcile/settings.ts";
import type { Clients, Use } from "../../runtime/function.ts";
import { createClients } from "../clients.ts";
import { readSetup } from "../setup.ts";
import { type Deployment, Unpacker } from "./deployment.ts";

const secretsLastMs = 60_000;
/** Through an outage of Secrets Manager. */
const secretsKeepMs = 15 * 60_000;
const thawMs = 1000;
/** Half of the shortest time-out that the stack gives a function, which leaves time for a last attempt and the work. */
const connectDeadlineMs = 15_000;

interface Secrets {
  config: PipelineConfig;
  fingerprint: string;
  readAt: number;
}

interface Live {
  connection: Connection;
  clients: Clients;
  /** Of the secrets that these were made with. */
  fingerprint: string;
}

/** Tells whether the connection still works. The monotonic clock may have stood still meanwhile. */
async function thaw({ connection, clients }: Live): Promise<boolean> {
  const syncing = clients.clock.sync();
  if (!(await connection.isAnswering(thawMs))) return false;
  await syncing;
  return true;
}

/** What one Lambda instance keeps between invocations, which come one at a time. */
export class Instance {
  readonly #unpacker: Unpacker;
  readonly #uses: readonly Use[];
  readonly #log: Log;
  #secrets: Secrets | undefined;
  #live: Live | undefined;

  constructor(deployment: Deployment, uses: readonly Use[], log: Log) {
    this.#unpacker = new Unpacker(deployment);
    this.#uses = uses;
    this.#log = log;
  }

  /** The instance is frozen as soon as this returns, so nothing may be left in a buffer. */
  async run<T>(task: (clients: Clients) => Promise<T>): Promise<T> {
    try {
      const { connection, clients } = await this.#ready();
      const result = await task(clients);
      await connection.isAnswering(thawMs);
      return result;
    } finally {
      flushLogs();
    }
  }

  async #ready(): Promise<Live> {
    const { config, fingerprint } = await this.#currentSecrets();
    // The server may have given up on the connection while the instance was frozen.
    if (this.#live?.fingerprint === fingerprint && (await thaw(this.#live))) return this.#live;
    const stale = this.#live;
    this.#live = undefined;
    await stale?.connection.nats.close();
    this.#live = { ...(await this.#connect(config)), fingerprint };
    return this.#live;
  }

  async #currentSecrets(): Promise<Secrets> {
    const kept = this.#secrets;
    if (kept && Date.now() < kept.readAt + secretsLastMs) return kept;
    try {
      this.#secrets = { ...(await this.#unpacker.unpack()), readAt: Date.now() };
      return this.#secrets;
    } catch (error) {
      if (!kept || Date.now() > kept.readAt + secretsKeepMs) throw error;
      this.#log.warn({ error: messageOf(error) }, "cannot read the secrets again, and goes on with those that it has");
      return kept;
    }
  }

  async #connect(config: PipelineConfig): Promise<Pick<Live, "connection" | "clients">> {
    const signs = this.#uses.includes("signing");
    const setup = await readSetup(config, signs);
    const connection = await Connection.open(config.nats, {
      name: "hallpass lambda",
      log: this.#log,
      deadlineMs: connectDeadlineMs,
    });
    try {
      const clients = await createClients(setup, connection, this.#log, this.#uses);
      await ensureStreams(connection, config.nats.replicas);
      if (signs) await publishKeyList(clients);
      return { connection, clients };
    } catch (error) {
      await connection.close();
      throw error;
    }
  }
}
