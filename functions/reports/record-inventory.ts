import pMap from "p-map";
import { isLater } from "../../rules/inventory/nodes.ts";
import { type Build, idOfBuild } from "../../schemas/images/build.ts";
import { records } from "../../schemas/nats/records.ts";
import { reportTypes } from "../../schemas/nats/report-types.ts";
import type { StoredPart } from "../../schemas/records/inventory.ts";
import { unitMs } from "../../schemas/time.ts";
import { type Clients, defineFunction } from "../runtime/function.ts";
import { readRecord, updateRecord } from "../runtime/records.ts";
import { clusterReports } from "../runtime/triggers.ts";

/** The state bucket drops what has not been written for 30 days. */
const renewAfterMs = unitMs.d;

/** Keeps each build once, and each node's newest list of where they run. */
export const recordInventory = defineFunction({
  name: "record-inventory",
  uses: ["signing"],
  on: clusterReports(reportTypes.inventory),
  async handle({ report: { cluster, builds, nodes }, heardAt }, clients) {
    await pMap(builds, (build) => keepBuild(build, clients), { concurrency: 8 });
    await pMap(nodes, (part) => keepPart({ ...part, cluster, heardAt }, clients), { concurrency: 8 });
  },
});

/** A write that loses a race has lost to the same build. */
async function keepBuild(build: Build, clients: Clients): Promise<void> {
  const storedAt = clients.now();
  const { value: known, keyId, write } = await readRecord(records.build, { hash: idOfBuild(build) }, clients);
  const isFresh = known && keyId === clients.keys.signer.keyId && storedAt < known.storedAt + renewAfterMs;
  if (!isFresh) await write({ build, storedAt });
}

function keepPart(part: StoredPart, clients: Clients): Promise<void> {
  return updateRecord(records.nodeInventory, part, (old) => (old && !isLater(part, old) ? undefined : part), clients);
}
