import pMap from "p-map";
import { keptEntryAt, keptEntryPath, rolloutFolder, rolloutsFolder } from "../../rules/archive/layout.ts";
import { sign } from "../../rules/catalog/envelope.ts";
import { nextDates } from "../../rules/catalog/next-entry.ts";
import { tryVerifyRecord } from "../../rules/catalog/verify-record.ts";
import type { PipelineConfig } from "../../schemas/config/pipeline-config.ts";
import { MiB } from "../../schemas/limits.ts";
import { records } from "../../schemas/nats/records.ts";
import { subjects } from "../../schemas/nats/subjects.ts";
import { type Entry, isTombstone, writtenAt } from "../../schemas/records/catalog.ts";
import { unitMs } from "../../schemas/time.ts";
import type { Clients } from "../runtime/function.ts";
import { readRecord } from "../runtime/records.ts";
import { sendTick } from "../runtime/triggers.ts";

// A bucket has only a file's newest version. So the archive keeps each entry that could not be made again from that.

const concurrency = 16;

export function needsKeeping(entry: Entry, { sources }: PipelineConfig): boolean {
  const hasWaves = sources.some(({ name, waves }) => name === entry.source && waves.length > 0);
  const { candidates, undone, interrupted, signatures } = entry;
  return Boolean(candidates ?? undone ?? interrupted ?? signatures ?? (hasWaves && !isTombstone(entry)));
}

/** One that needs no keeping is written as an empty object, which says that the earlier ones are not to be restored. */
export async function keepEntry(entry: Entry, { archive, config, keys, now }: Clients): Promise<void> {
  const isLive = needsKeeping(entry, config) && now() <= records.entry.expiresAt(entry);
  await archive.create(
    keptEntryPath(entry, isLive),
    isLive ? sign(records.entry, entry, keys.signer) : Buffer.from("{}"),
  );
}

export async function rolloutsAreRestored(clients: Clients): Promise<boolean> {
  return (await readRecord(records.rolloutsRestored, undefined, clients)).value !== undefined;
}

/** The last object of each file. */
async function newestKept(folder: string, { archive }: Clients) {
  const newest = new Map<string, NonNullable<ReturnType<typeof keptEntryAt>>>();
  for (const kept of (await archive.pathsBelow(folder)).map(keptEntryAt))
    if (kept && kept.generation > (newest.get(kept.folder)?.generation ?? 0)) newest.set(kept.folder, kept);
  return newest;
}

/** As when NATS was restored from a backup. A write on top of such an entry would bury the steps that it lacks. */
export async function isBehindArchive(entry: Entry, clients: Clients): Promise<boolean> {
  const [kept] = (await newestKept(rolloutFolder(entry), clients)).values();
  return kept !== undefined && kept.generation > entry.generation;
}

/** Gives the catalog and the archive each what only the other has. Tells whether the catalog had lost any. */
export async function mergeRollouts(entries: Entry[], clients: Clients): Promise<boolean> {
  const newest = await newestKept(rolloutsFolder, clients);
  const published = new Map(entries.map((entry) => [rolloutFolder(entry), entry]));
  const lost = [...newest.values()].filter(
    (it) => it.isLive && it.generation > (published.get(it.folder)?.generation ?? 0),
  );
  const unkept = [...published].filter(([folder, entry]) => {
    const kept = newest.get(folder);
    return entry.generation > (kept?.generation ?? 0) && (kept?.isLive || needsKeeping(entry, clients.config));
  });
  const restored = await pMap(lost, ({ path }) => restore(path, clients), { concurrency });

  const { value, write } = await readRecord(records.rolloutsRestored, undefined, clients);
  const day = Math.floor(clients.now() / unitMs.d);
  if (value?.day !== day) await write({ day });
  // `publish` has passed over every new file until now.
  if (!value) await sendTick(subjects.tick("reconcile"), clients.bus);
  await pMap(unkept, ([, entry]) => keepEntry(entry, clients), { concurrency });
  return restored.includes(true);
}

async function restore(path: string, clients: Clients): Promise<boolean> {
  const file = await clients.archive.read(path, MiB);
  const kept = tryVerifyRecord(records.entry, { bytes: file?.bytes }, clients.keys)?.value;
  if (!kept || keptEntryPath(kept, true) !== path) {
    clients.log.warn({ path }, "a rollout in the archive does not verify, so its file counts as new");
    return false;
  }
  if (!clients.sources.has(kept.source)) return false;
  if (clients.now() > records.entry.expiresAt(kept)) {
    await keepEntry({ ...kept, generation: kept.generation + 1, writtenAt: writtenAt(kept) }, clients);
    return false;
  }

  const { value: current, write } = await readRecord(records.entry, kept, clients);
  if ((current?.generation ?? 0) >= kept.generation) return false;
  // Clusters may have heard a later step than the archive had.
  if (await write({ ...kept, ...nextDates(kept, clients.now()) }))
    clients.log.info({ source: kept.source, path: kept.path }, "restored a rollout from the archive");
  return true;
}
