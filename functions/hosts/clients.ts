import { readFile } from "node:fs/promises";
import { openBucket } from "../../clients/buckets/open.ts";
import type { Log } from "../../clients/logs/log.ts";
import { jetStreamBus } from "../../clients/nats/bus.ts";
import { jetStreamCatalog } from "../../clients/nats/catalog-store.ts";
import type { Connection } from "../../clients/nats/connection.ts";
import { type PipelineKeys, pipelineKeysFrom } from "../../rules/catalog/pipeline-keys.ts";
import { trustHash } from "../../rules/upload/judge.ts";
import type { PipelineConfig } from "../../schemas/pipeline-config.ts";
import type { Clients, Source } from "../function.ts";

export async function readPipelineKeys({ keys }: PipelineConfig): Promise<PipelineKeys> {
  const read = async (name: string) => ({ name, text: await readFile(name, "utf8") });
  return pipelineKeysFrom({
    root: await read(keys.root),
    list: await read(keys.list),
    signing: await read(keys.signing),
  });
}

export async function createClients(
  config: PipelineConfig,
  keys: PipelineKeys,
  connection: Connection,
  log: Log,
): Promise<Clients> {
  const sources = new Map<string, Source>();
  for (const source of config.sources) {
    sources.set(source.name, { config: source, bucket: await openBucket(source), trust: trustHash(source) });
  }
  return {
    config,
    keys,
    sources,
    bus: jetStreamBus(connection),
    catalog: await jetStreamCatalog(connection),
    log,
    now: Date.now,
  };
}
