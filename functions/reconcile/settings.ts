import { isDeepStrictEqual } from "node:util";
import { settingsFor } from "../../rules/catalog/cluster-settings.ts";
import { seal, tryOpen } from "../../rules/catalog/envelope.ts";
import { nextGeneration } from "../../rules/catalog/next-entry.ts";
import { withoutUnset } from "../../rules/documents/values.ts";
import { records } from "../../schemas/catalog.ts";
import { HallpassError } from "../../schemas/errors.ts";
import { catalogKeys } from "../../schemas/subjects.ts";
import type { Clients } from "../function.ts";

// A write that loses a race is not retried: the winner was another run of the same function.

/** A worker with an old key list would take a new key's records for forgeries, and overwrite them. */
export async function refuseIfKeysAreOld({
  catalog,
  keys,
}: Pick<Clients, "catalog" | "keys">): Promise<{ published: number; revision: number }> {
  const { bytes, revision } = await catalog.get(catalogKeys.keyList);
  const published = tryOpen(records.keyList, bytes, keys.root)?.value.generation ?? 0;
  if (published <= keys.list.value.generation) return { published, revision };
  throw new HallpassError("unavailable", "the catalog has a newer key list than this worker. Give it the new one.");
}

export async function publishKeyList(clients: Pick<Clients, "catalog" | "keys" | "log">): Promise<void> {
  const { catalog, keys, log } = clients;
  const { published, revision } = await refuseIfKeysAreOld(clients);
  const { generation } = keys.list.value;
  if (published < generation && (await catalog.put(catalogKeys.keyList, keys.list.bytes, revision))) {
    log.info({ generation }, "published the key list");
  }
}

/** With `"changed"`, it passes over a cluster that has none yet. */
export async function publishClusterSettings(
  which: "changed" | "all",
  { catalog, config, sources, keys, log, now }: Clients,
): Promise<void> {
  for (const cluster of config.clusters) {
    const key = catalogKeys.cluster(cluster.name);
    const { bytes, revision } = await catalog.get(key);
    const previous = tryOpen(records.clusterSettings, bytes, keys.keyring);
    if (!previous && which === "changed") continue;
    const wanted = settingsFor(cluster, config, (source) => sources.get(source)?.trustHash ?? "");
    const isSame = isDeepStrictEqual(withoutUnset({ ...previous?.value, generation: undefined }), withoutUnset(wanted));
    if (isSame && previous?.keyId === keys.signer.keyId) continue;

    const settings = { ...wanted, generation: nextGeneration(previous?.value, now()) };
    if (await catalog.put(key, seal(records.clusterSettings, settings, keys.signer), revision)) {
      log.info({ cluster: cluster.name }, "published a cluster's settings");
    }
  }
}
