import pMap from "p-map";
import type { Signed } from "../../rules/catalog/envelope.ts";
import { isLater } from "../../rules/inventory/nodes.ts";
import { type Build, idOfBuild, idOfFunctionPart } from "../../schemas/images/build.ts";
import { records } from "../../schemas/nats/records.ts";
import { reportTypes } from "../../schemas/nats/report-types.ts";
import type { StoredPart } from "../../schemas/records/inventory.ts";
import { unitMs } from "../../schemas/time.ts";
import { type Clients, defineFunction } from "../runtime/function.ts";
import { readRecord, updateRecord } from "../runtime/records.ts";
import { clusterReports } from "../runtime/triggers.ts";

/** The state bucket drops what has not been written for 30 days. */
const renewAfterMs = unitMs.d;

/** Keeps each build and its functions once, and each node's newest list of where they run. */
export const recordInventory = defineFunction({
  name: "record-inventory",
  uses: ["signing"],
  on: clusterReports(reportTypes.inventory),
  async handle({ report: { cluster, builds, functions = [], nodes }, heardAt }, clients) {
    await pMap(functions, (part) => keepFunctions(idOfFunctionPart(part), part, clients), { concurrency: 8 });
    await pMap(builds, (build) => keepBuild(build, clients), { concurrency: 8 });
    await pMap(nodes, (part) => keepPart({ ...part, cluster, heardAt }, clients), { concurrency: 8 });
  },
});

/** A write that loses a race has lost to the same build. */
async function keepBuild(build: Build, clients: Clients): Promise<void> {
  const stored = await readRecord(records.build, { hash: idOfBuild(build) }, clients);
  if (isFresh(stored, clients)) return;
  // Clusters repeat a build far more often than its functions, which must also be signed again by a new key.
  if (stored.value) for (const hash of build.functions?.parts ?? []) await keepFunctions(hash, undefined, clients);
  await stored.write({ build, storedAt: clients.now() });
}

async function keepFunctions(hash: string, arrived: string | undefined, clients: Clients): Promise<void> {
  const stored = await readRecord(records.functions, { hash }, clients);
  const part = arrived ?? stored.value?.part;
  if (part !== undefined && !isFresh(stored, clients)) await stored.write({ part, storedAt: clients.now() });
}

function isFresh({ value, keyId }: Partial<Signed<{ storedAt: number }>>, { keys, now }: Clients): boolean {
  return value !== undefined && keyId === keys.signer.keyId && now() < value.storedAt + renewAfterMs;
}

function keepPart(part: StoredPart, clients: Clients): Promise<void> {
  return updateRecord(records.nodeInventory, part, (old) => (old && !isLater(part, old) ? undefined : part), clients);
}
