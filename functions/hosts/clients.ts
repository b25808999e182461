import type { Archive } from "../../clients/buckets/bucket.ts";
import { openArchive, openBucket } from "../../clients/buckets/open.ts";
import type { Log } from "../../clients/logs/log.ts";
import { jetStreamBus } from "../../clients/nats/bus.ts";
import type { Connection } from "../../clients/nats/connection.ts";
import { ServerClock } from "../../clients/nats/server-clock.ts";
import { jetStreamCatalog, jetStreamState } from "../../clients/nats/store.ts";
import { storedSince } from "../../clients/nats/stream-tail.ts";
import { keyringOf } from "../../rules/catalog/keys.ts";
import { ExportPlan } from "../../rules/export/plan.ts";
import { trustHash } from "../../rules/upload/trust.ts";
import type { ExportConfig, SourceConfig } from "../../schemas/config/source-config.ts";
import { openLibrary } from "../advisories/library.ts";
import type { Clients, Export, Source, Use } from "../runtime/function.ts";
import { withSignatures } from "../verify/signed-bucket.ts";
import type { Setup } from "./setup.ts";

const refuse = () => Promise.reject(new Error("this function does not declare that it uses the archive"));
const undeclared: Archive = { read: refuse, pathsBelow: refuse, create: refuse };

/** With `uses`, a client that is not among them is left out, and its SDK is never loaded. */
export async function createClients(
  setup: Setup,
  connection: Connection,
  log: Log,
  uses?: readonly Use[],
  clock = new ServerClock(connection),
): Promise<Clients> {
  const isUsed = (use: Use) => uses?.includes(use) ?? true;
  const { config, keys, registries } = setup;
  const sources = new Map<string, Source>();
  for (const { config, trust } of isUsed("sources") ? setup.sources : []) {
    sources.set(config.name, { config, bucket: await openSource(config), trust, trustHash: trustHash(trust) });
  }
  const planOf = (target: ExportConfig) => ({ name: target.name, plan: new ExportPlan(target, config) });
  const exports = new Map<string, Export>();
  for (const target of isUsed("exports") ? config.exports : []) {
    const { GcsBucket } = await import("../../clients/buckets/gcs.ts");
    exports.set(target.name, { ...planOf(target), bucket: new GcsBucket(target) });
  }
  await clock.sync();
  const state = await jetStreamState(connection);
  return {
    config,
    archive: isUsed("archive") ? await openArchive(config.archive) : undeclared,
    advisories:
      config.advisories && isUsed("advisories")
        ? await openLibrary({ config, state, keys, now: clock.now })
        : undefined,
    keys,
    sources,
    exports,
    registries: isUsed("registries") ? registries : new Map(),
    exportPlans: config.exports.map(planOf),
    reportKeys: new Map(
      config.clusters.map(({ name, reportKey = [] }) => [name, keyringOf({ keys: [reportKey].flat() })]),
    ),
    bus: jetStreamBus(connection),
    storedSince: (stream, time) => storedSince(connection, stream, "hallpass.>", time),
    catalog: await jetStreamCatalog(connection),
    state,
    log,
    clock,
    now: clock.now,
  };
}

export async function openSource(source: SourceConfig): Promise<Source["bucket"]> {
  const { git } = source;
  const bucket = git ? new (await import("../../clients/buckets/git.ts")).GitBucket(git) : await openBucket(source);
  return source.signedBy ? withSignatures(bucket) : bucket;
}
