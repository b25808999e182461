import pMap from "p-map";
import { storedProgram } from "../../functions/runtime/programs.ts";
import type { Program } from "../../rules/binaries/function-set.ts";
import { type NodeInventory, nodesFrom } from "../../rules/inventory/nodes.ts";
import type { Build } from "../../schemas/images/build.ts";
import { records } from "../../schemas/nats/records.ts";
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
  const [trust, read] = await Promise.all([fleet.keys(), fleet.stateReader()]);
  const parts: StoredPart[] = [];
  for (const { name } of fleet.config.clusters) {
    const cache = new KeyValueCache(fleet.connection, records.nodeInventory, trust, name);
    for (const { value } of await cache.catchUp()) parts.push(value);
  }
  const nodes = nodesFrom(parts, fleet.clock.now());
  const builds = new Map<string, Build>();
  const fetch = async (id: string) => {
    const build = (await read(records.build, { hash: id }))?.build;
    if (build) builds.set(id, build);
  };
  await pMap(new Set(nodes.flatMap(({ placements }) => placements.flatMap((it) => it.builds))), fetch, {
    concurrency: 32,
  });
  return { nodes, builds, withFunctions: (build) => storedProgram(build, read) };
}
