import { setTimeout as sleep } from "node:timers/promises";
import { keepSpent } from "../replay/spent.ts";
import { extendRevocations } from "../revocations/extend.ts";
import { mergeRevocations } from "../revocations/merge.ts";
import { mergeRollouts } from "../rollouts/kept.ts";
import { allOf, type Clients, defineFunction } from "../runtime/function.ts";
import { recordRun } from "../runtime/last-run.ts";
import { schedule } from "../runtime/triggers.ts";
import { announceExpiries } from "./expiry.ts";
import { reconcileExport } from "./exports.ts";
import { entriesIn, scanCatalog } from "./scan.ts";
import { publishClusterSettings, publishKeyList } from "./settings.ts";
import { reconcileSource } from "./source.ts";
import { announceDistrusted, withdrawDistrusted } from "./withdraw.ts";

const archiveWaitMs = 5000;

/** Makes the catalog agree with the configuration and the buckets, and exports with the catalog, whatever was lost. */
export const reconcile = defineFunction({
  name: "reconcile",
  uses: ["sources", "exports", "archive", "signing"],
  on: schedule("reconcile"),
  async handle(_tick, clients) {
    await publishKeyList(clients);
    await publishClusterSettings("changed", clients);
    await allOf([reconcileRevocations(clients), reconcileFiles(clients), keepSpent(clients)]);
  },
});

/** A cluster admits nothing without settings. So none gets its first before the catalog has every revocation. */
async function reconcileRevocations(clients: Clients): Promise<void> {
  await recordRun("merge-revocations", mergeRevocations(clients), clients);
  await publishClusterSettings("all", clients);
}

async function reconcileFiles(clients: Clients): Promise<void> {
  const first = await trustedFiles(clients);
  // A write on top of an entry from a backup would bury the archive's later one. But its outage must hold up no source.
  const merging = mergeRollouts(first.entries, clients);
  const hadLost = await Promise.race([merging.catch(() => false), sleep(archiveWaitMs, false, { ref: false })]);
  const { sources, entries } = hadLost ? await trustedFiles(clients) : first;
  await allOf([
    announceDistrusted(entries, clients),
    ...sources.map(({ source, files }) => reconcileSource(source, files, clients)),
    ...[...clients.exports.values()].map((target) => reconcileExport(target, entries, clients)),
    announceExpiries(entries, clients),
    extendRevocations(entries, clients),
    merging,
  ]);
}

/** What the catalog has, once whatever a withdrawn signer approved has been taken out. */
async function trustedFiles(clients: Clients) {
  const scan = await scanCatalog(clients);
  const sources = [...clients.sources].map(([name, source]) => ({ source, files: scan.get(name) ?? new Map() }));
  for (const { source, files } of sources) await withdrawDistrusted(source, files, clients);
  return { sources, entries: entriesIn(scan) };
}
