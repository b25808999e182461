import pMap from "p-map";
import { StreamReader } from "../../clients/nats/stream-reader.ts";
import { tryVerifyRecord } from "../../rules/catalog/verify-record.ts";
import { type NodeInventory, nodesFrom } from "../../rules/inventory/nodes.ts";
import { type Program, programOf } from "../../rules/inventory/program.ts";
import type { Build } from "../../schemas/images/build.ts";
import { type RecordType, records } from "../../schemas/nats/records.ts";
import { streams, subjects } from "../../schemas/nats/subjects.ts";
import type { StoredPart } from "../../schemas/records/inventory.ts";
import { KeyValueCache } from "./key-value-cache.ts";
import type { FleetReader } from "./reader.ts";

export interface Inventory {
  nodes: NodeInventory[];
  /** By id. One that a node runs may not have arrived yet. */
  builds: Map<string, Build>;
  /** Functions are large, so they are read only for a question that needs them. */
  withFunctions(build: Build): Promise<Program>;
}

/** What runs in the configured clusters. It believes only what verifies from the root key down. */
export async function readInventory(fleet: FleetReader): Promise<Inventory> {
  const [trust, clock] = await Promise.all([fleet.keys(), fleet.clock.sync()]);
  const state = new StreamReader(fleet.connection, streams.state);
  async function read<T>(type: RecordType<T, { hash: string }>, hash: string): Promise<T | undefined> {
    const key = type.key({ hash });
    const stored = await state.last(subjects.stateStore(key));
    return tryVerifyRecord(type, { key, bytes: stored?.data }, trust)?.value;
  }
  const parts: StoredPart[] = [];
  for (const { name } of fleet.config.clusters) {
    const cache = new KeyValueCache(fleet.connection, records.nodeInventory, trust, name);
    for (const { value } of await cache.catchUp()) parts.push(value);
  }
  const nodes = nodesFrom(parts, clock.now());
  const builds = new Map<string, Build>();
  const fetch = async (id: string) => {
    const build = (await read(records.build, id))?.build;
    if (build) builds.set(id, build);
  };
  await pMap(new Set(nodes.flatMap(({ placements }) => placements.flatMap((it) => it.builds))), fetch, {
    concurrency: 32,
  });
  const withFunctions = (build: Build) => programOf(build, async (id) => (await read(records.functions, id))?.part);
  return { nodes, builds, withFunctions };
}
