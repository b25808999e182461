import { settingsFor } from "../../rules/catalog/cluster-settings.ts";
import { settingsFloor } from "../../rules/catalog/floors.ts";
import { nextGeneration } from "../../rules/catalog/next-entry.ts";
import { signersOf } from "../../rules/upload/trust.ts";
import { HallpassError } from "../../schemas/errors.ts";
import { records } from "../../schemas/nats/records.ts";
import { sampleReports } from "../reports/sample.ts";
import type { Clients } from "../runtime/function.ts";
import { alreadySays, readRecord } from "../runtime/records.ts";

// A write that loses a race is not retried: the winner was another run of the same function.

/** A worker with an old key list would take a new key's records for forgeries, and overwrite them. */
export async function refuseIfKeysAreOld(
  clients: Pick<Clients, "catalog" | "keys" | "now">,
): Promise<{ published: number; revision: number }> {
  const { value, revision } = await readRecord(records.keyList, undefined, clients);
  const published = value?.generation ?? 0;
  if (published <= clients.keys.list.value.generation) return { published, revision };
  throw new HallpassError("unavailable", "the catalog has a newer key list than this worker. Give it the new one.");
}

export async function hasOldKeys(clients: Clients): Promise<boolean> {
  const { value } = await readRecord(records.keyList, undefined, clients);
  return (value?.generation ?? 0) > clients.keys.list.value.generation;
}

export async function publishKeyList(clients: Pick<Clients, "catalog" | "keys" | "log" | "now">): Promise<void> {
  const { catalog, keys, log } = clients;
  const { published, revision } = await refuseIfKeysAreOld(clients);
  const { generation } = keys.list.value;
  if (published < generation && (await catalog.put(records.keyList.key(), keys.list.bytes, revision))) {
    log.info({ generation }, "published the key list");
  }
}

/** With `"changed"`, it passes over a cluster that has none yet. */
export async function publishClusterSettings(which: "changed" | "all", clients: Clients): Promise<void> {
  const { config, sources, log, now } = clients;
  const reports = which === "all" ? await sampleReports(clients) : undefined;
  function trustOf(name: string) {
    const source = sources.get(name);
    return { trust: source?.trustHash ?? "", signers: source && signersOf(source.trust) };
  }
  for (const cluster of config.clusters) {
    const stored = await readRecord(records.clusterSettings, { cluster: cluster.name }, clients);
    if (!stored.value && which === "changed") continue;
    const wanted = settingsFor(cluster, config, trustOf);
    const floor = settingsFloor(stored.value?.generation ?? 0, reports?.get(cluster.name) ?? [], now());
    if (!floor && alreadySays(stored, wanted, clients)) continue;

    if (await stored.write({ ...wanted, generation: nextGeneration(stored.value, now(), floor) })) {
      log.info({ cluster: cluster.name }, "published a cluster's settings");
    }
  }
}
