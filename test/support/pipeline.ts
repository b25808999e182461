import { silentLog } from "../../clients/logs/silent.ts";
import { ensureStreams } from "../../clients/nats/streams.ts";
import { createClients } from "../../functions/hosts/clients.ts";
import { readTrust } from "../../functions/hosts/setup.ts";
import { publishRevocation } from "../../functions/revocations/request.ts";
import { readRecord, writeRecord } from "../../functions/runtime/records.ts";
import { functions } from "../../functions/table.ts";
import { withSignatures } from "../../functions/verify/signed-bucket.ts";
import { sha256 } from "../../rules/catalog/keys.ts";
import { pipelineConfig } from "../../schemas/config/pipeline-config.ts";
import { hallpassEvent } from "../../schemas/messages/events.ts";
import { records } from "../../schemas/nats/records.ts";
import { streams, subjects } from "../../schemas/nats/subjects.ts";
import { unitMs } from "../../schemas/time.ts";
import { makeKeys, revocationOf } from "./signing.ts";

/** A bucket whose every step a test can order. Real ones are tested in `test/clients/` and end to end. */
export class MemoryBucket {
  readonly files = new Map<string, string | Buffer>();
  isDown = false;
  calls = 0;

  async read(path: string) {
    this.#call();
    const content = this.files.get(path);
    return content === undefined ? undefined : { bytes: Buffer.from(content), version: sha256(content) };
  }

  async version(path: string) {
    return (await this.read(path))?.version;
  }

  async list() {
    this.#call();
    return new Map([...this.files].map(([path, text]) => [path, sha256(text)]));
  }

  async startingWith(prefix: string) {
    return new Map([...(await this.list())].filter(([path]) => path.startsWith(prefix)));
  }

  async pathsBelow(folder: string) {
    return [...(await this.list()).keys()].filter((path) => path.startsWith(folder));
  }

  async create(path: string, bytes: Uint8Array) {
    this.#call();
    return !this.files.has(path) && Boolean(this.files.set(path, Buffer.from(bytes)));
  }

  #call() {
    this.calls++;
    if (this.isDown) throw new Error("the bucket is down");
  }
}

/** The functions on a real, empty catalog. Their messages wait in `queue` until the test delivers them. */
export async function steppedPipeline(connection, settings = {}) {
  await ensureStreams(connection, 1);
  const manager = await connection.nats.jetstreamManager();
  for (const stream of [streams.catalog, streams.state]) await manager.streams.purge(stream);

  const [bucket, archive, queue, events] = [new MemoryBucket(), new MemoryBucket(), [], []];
  const bus = {
    async publish(subject, data) {
      if (subject.startsWith("hallpass.events.")) events.push(hallpassEvent.parse(JSON.parse(String(data))));
      else queue.push({ subject, data });
    },
  };
  const clients = { keys: makeKeys(), now: Date.now };

  /** `source` is added to the one source's settings, and the rest to the configuration. */
  async function configure({ source = {}, ...rest }) {
    const config = pipelineConfig.parse({
      version: 1,
      nats: { url: "-" },
      keys: { root: "-", list: "-", signing: "-" },
      sources: [{ name: "main", url: "s3://main/team", endpoint: "http://127.0.0.1:1", default: true, ...source }],
      clusters: [{ name: "prod" }],
      ...rest,
    });
    const setup = { config, keys: clients.keys, ...(await readTrust(config)) };
    Object.assign(clients, await createClients(setup, connection, silentLog), { bus, archive, now: clients.now });
    clients.sources.get("main").bucket = source.signedBy ? withSignatures(bucket) : bucket;
  }
  await configure(settings);
  await writeRecord(records.rolloutsRestored, { value: { day: Math.floor(Date.now() / unitMs.d) } }, clients);

  const deliver = (message) =>
    functions
      .find(({ on }) => new RegExp(`^${on.subject.replace("*", "[^.]+").replace(">", "")}`).test(message.subject))
      .run({ storedAt: clients.now(), ...message }, clients);
  const message = (subject, body) => ({ subject, data: Buffer.from(JSON.stringify(body)) });
  const hint = (path) => message(subjects.hints, { version: 1, source: "main", path });
  async function drain(...first) {
    queue.unshift(...first);
    while (queue.length > 0) await deliver(queue.shift());
  }

  return {
    bucket,
    archive,
    /** What the command does, and then the workers. */
    async revoke(target: string, fields = {}) {
      await publishRevocation(target, () => revocationOf(target, { at: clients.now(), ...fields }), clients);
      await drain();
    },
    async loseNats() {
      for (const stream of [streams.catalog, streams.state]) await manager.streams.purge(stream);
    },
    clients,
    queue,
    events,
    configure,
    deliver,
    drain,
    message,
    hint,
    reconcile: () => drain(message(subjects.tick("reconcile"), { version: 1 })),
    upload(path: string, text?: string | Buffer) {
      if (text === undefined) bucket.files.delete(path);
      else bucket.files.set(path, text);
      return drain(hint(path));
    },
    async entry(path: string) {
      return (await readRecord(records.entry, { source: "main", path }, clients)).value;
    },
    async overwrite(key: string, bytes: Uint8Array) {
      await clients.catalog.put(key, bytes, (await clients.catalog.get(key)).revision);
    },
  };
}
