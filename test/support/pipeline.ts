import { silentLog } from "../../clients/logs/log.ts";
import { ensureStreams } from "../../clients/nats/streams.ts";
import { createClients } from "../../functions/hosts/clients.ts";
import { functions } from "../../functions/table.ts";
import { sha256 } from "../../rules/catalog/keys.ts";
import { openEntry } from "../../rules/catalog/open-entry.ts";
import { trustHash } from "../../rules/upload/judge.ts";
import { pipelineConfig } from "../../schemas/pipeline-config.ts";
import { catalogKeys, streams, subjects } from "../../schemas/subjects.ts";
import { makeKeys } from "./signing.ts";

/** A bucket whose every step a test can order. Real ones are tested in `test/clients/` and end to end. */
export class MemoryBucket {
  readonly files = new Map<string, string>();
  isDown = false;
  calls = 0;

  async read(path: string) {
    const version = await this.version(path);
    return version && { bytes: Buffer.from(this.files.get(path)), version };
  }

  async version(path: string) {
    this.#call();
    return this.files.has(path) ? sha256(this.files.get(path)) : undefined;
  }

  async list() {
    this.#call();
    return new Map([...this.files].map(([path, text]) => [path, sha256(text)]));
  }

  #call() {
    this.calls++;
    if (this.isDown) throw new Error("the bucket is down");
  }
}

/** The functions on a real, empty catalog. Their messages wait in `queue` until the test delivers them. */
export async function steppedPipeline(connection) {
  await ensureStreams(connection, 1);
  await (await connection.nats.jetstreamManager()).streams.purge(streams.catalog);
  const config = pipelineConfig.parse({
    version: 1,
    nats: { url: "-" },
    keys: { root: "-", list: "-", signing: "-" },
    sources: [{ name: "main", url: "s3://main/team", endpoint: "http://127.0.0.1:1", default: true }],
    clusters: [{ name: "prod" }],
  });
  const [bucket, queue] = [new MemoryBucket(), []];
  const clients = await createClients(config, makeKeys(), connection, silentLog);
  clients.bus = { publish: async (subject, data) => void queue.push({ subject, data }) };

  function setSource(changes = {}) {
    const source = { ...config.sources[0], ...changes };
    clients.sources = new Map([["main", { config: source, bucket, trust: trustHash(source) }]]);
  }
  setSource();

  const deliver = (message) =>
    functions.find(({ on }) => message.subject.startsWith(on.subject.replace(">", ""))).run(message, clients);
  const message = (subject, body) => ({ subject, data: Buffer.from(JSON.stringify(body)) });
  const hint = (path) => message(subjects.hints, { version: 1, source: "main", path });
  async function drain(...first) {
    queue.unshift(...first);
    while (queue.length > 0) await deliver(queue.shift());
  }

  return {
    bucket,
    clients,
    queue,
    setSource,
    deliver,
    drain,
    message,
    hint,
    reconcile: () => drain(message(subjects.tick("reconcile"), { version: 1 })),
    upload(path: string, text?: string) {
      if (text === undefined) bucket.files.delete(path);
      else bucket.files.set(path, text);
      return drain(hint(path));
    },
    async entry(path: string) {
      const key = catalogKeys.file({ source: "main", path });
      return openEntry(key, (await clients.catalog.get(key)).bytes, clients.keys.keyring)?.value;
    },
    async overwrite(key: string, bytes: Uint8Array) {
      await clients.catalog.put(key, bytes, (await clients.catalog.get(key)).revision);
    },
  };
}
