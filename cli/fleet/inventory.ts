import pMap from "p-map";
import { StreamReader } from "../../clients/nats/stream-reader.ts";
import { tryOpen } from "../../rules/catalog/envelope.ts";
import { idOfBuild } from "../../rules/inventory/build-id.ts";
import { type NodeInventory, nodesFrom } from "../../rules/inventory/nodes.ts";
import type { Build } from "../../schemas/build.ts";
import { inventoryRecords, type StoredPart } from "../../schemas/inventory.ts";
import { stateKeys, streams, subjects } from "../../schemas/subjects.ts";
import type { FleetReader } from "./reader.ts";

export interface Inventory {
  nodes: NodeInventory[];
  /** By id. One that a node runs may not have arrived yet. */
  builds: Map<string, Build>;
}

/** What runs in some clusters. It believes only what verifies from the root key down. */
export async function readInventory(fleet: FleetReader, clusters: readonly string[]): Promise<Inventory> {
  const { keyring } = await fleet.keys();
  const state = new StreamReader(fleet.connection, streams.state);
  const parts: StoredPart[] = [];
  for (const cluster of clusters) {
    for await (const { subject, data } of state.read(subjects.stateStore(stateKeys.nodes(cluster)))) {
      const part = tryOpen(inventoryRecords.node, data, keyring)?.value;
      if (part && subjects.stateStore(stateKeys.node(part.cluster, part.node, part.part)) === subject) parts.push(part);
    }
  }
  const nodes = nodesFrom(parts, Date.now());
  const builds = new Map<string, Build>();
  const fetch = async (id: string) => {
    const stored = await state.last(subjects.stateStore(stateKeys.build(id)));
    const build = tryOpen(inventoryRecords.build, stored?.data, keyring)?.value.build;
    if (build && idOfBuild(build) === id) builds.set(id, build);
  };
  await pMap(new Set(nodes.flatMap(({ placements }) => placements.flatMap((it) => it.builds))), fetch, {
    concurrency: 32,
  });
  return { nodes, builds };
}
