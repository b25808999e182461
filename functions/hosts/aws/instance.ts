import { flushLogs, type Log } from "../../../clients/logs/log.ts";
import { Connection } from "../../../clients/nats/connection.ts";
import { ensureStreams } from "../../../clients/nats/streams.ts";
import { messageOf } from "../../../schemas/errors.ts";
import type { PipelineConfig } from "../../../schemas/pipeline-config.ts";
import type { Clients, Use } from "../../function.ts";
import { publishKeyList } from "../../reconcile/settings.ts";
import { createClients } from "../clients.ts";
import { readPipelineKeys } from "../keys.ts";
import { readTrust } from "../setup.ts";
import { type Deployment, Unpacker } from "./deployment.ts";

const secretsLastMs = 60_000;
/** Through an outage of Secrets Manager. */
const secretsKeepMs = 15 * 60_000;
const thawMs = 1000;

interface Live {
  connection: Connection;
  clients: Clients;
  fingerprint: string;
  readAt: number;
}

/** What one Lambda instance keeps between invocations, which come one at a time. */
export class Instance {
  readonly #unpacker: Unpacker;
  readonly #uses: readonly Use[];
  readonly #log: Log;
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
    // The server may have given up on the connection while the instance was frozen.
    if (this.#live && !(await this.#live.connection.isAnswering(thawMs))) await this.#drop();
    if (this.#live && Date.now() < this.#live.readAt + secretsLastMs) return this.#live;

    try {
      return await this.#refresh();
    } catch (error) {
      if (!this.#live || Date.now() > this.#live.readAt + secretsKeepMs) throw error;
      this.#log.warn({ error: messageOf(error) }, "cannot read the secrets again, and goes on with those that it has");
      return this.#live;
    }
  }

  async #refresh(): Promise<Live> {
    const { config, fingerprint } = await this.#unpacker.unpack();
    if (this.#live?.fingerprint !== fingerprint) await this.#drop();
    this.#live = { ...(this.#live ?? (await this.#connect(config))), fingerprint, readAt: Date.now() };
    return this.#live;
  }

  async #connect(config: PipelineConfig): Promise<Pick<Live, "connection" | "clients">> {
    const uses = (use: Use) => this.#uses.includes(use);
    const { sources, registries } = await readTrust(config);
    const setup = { config, keys: await readPipelineKeys(config, uses("signing")), sources, registries };
    const connection = await Connection.open(config.nats, { name: "hallpass lambda", log: this.#log });
    try {
      const clients = await createClients(setup, connection, this.#log, this.#uses);
      await ensureStreams(connection, config.nats.replicas);
      if (uses("signing")) await publishKeyList(clients);
      return { connection, clients };
    } catch (error) {
      await connection.close();
      throw error;
    }
  }

  async #drop(): Promise<void> {
    const live = this.#live;
    this.#live = undefined;
    await live?.connection.nats.close();
  }
}
