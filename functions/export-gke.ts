import { fileId } from "../rules/catalog/paths.ts";
import { writeDocuments } from "../rules/documents/write.ts";
import { heldCopies, isEmptied } from "../rules/export/hold.ts";
import { exportStem, isUpToDate, ownerOf, recordedVersion } from "../rules/export/objects.ts";
import { HallpassError } from "../schemas/errors.ts";
import { records } from "../schemas/nats/records.ts";
import type { ExportHint } from "../schemas/nats/work.ts";
import type { Entry, FileRef } from "../schemas/records/catalog.ts";
import type { ExportedFile } from "../schemas/records/state.ts";
import { allRevocations } from "./revocations/merge.ts";
import { type Clients, defineFunction, type Export, type Trigger } from "./runtime/function.ts";
import { readRecord, retryOnConflict } from "./runtime/records.ts";
import { exportHints, sendHint } from "./runtime/triggers.ts";

const maxAttempts = 5;

/** NATS dates each hint, so that one clock measures a hold, whichever workers begin and end it. */
const datedHints: Trigger<ExportHint & { askedAt: number }> = {
  ...exportHints,
  decode: (message, clients) =>
    exportHints.decode(message, clients).map((it) => ({ ...it, askedAt: message.storedAt })),
};

/** Makes a file's copies in a GCS bucket agree with the catalog, for GKE Autopilot clusters to sync from. */
export const exportGke = defineFunction({
  name: "export-gke",
  uses: ["exports", "archive", "signing"],
  on: datedHints,
  async handle({ export: name, source, path, askedAt }, clients) {
    const target = clients.exports.get(name);
    if (!target) throw new HallpassError("unavailable", `the configuration has no export named ${name}`);
    const attempt = () => tryToExport({ source, path }, target, askedAt, clients);
    await retryOnConflict(`the copy of ${path} in ${name} keeps changing`, attempt, maxAttempts);
  },
});

/** The objects are read before the catalog. A newer entry then either shows in the catalog or fails our write. */
async function tryToExport(
  file: FileRef,
  { name, plan, bucket }: Export,
  askedAt: number,
  clients: Clients,
): Promise<boolean> {
  const before = await readRecord(records.exportedFile, { ...file, export: name }, clients);
  const objects = await bucket.describeAll(exportStem(file));
  const { value: entry, revision } = await readRecord(records.entry, file, clients);
  if (!entry && plan.covers(file)) {
    // Absence removes nothing: the catalog may be being rebuilt. A verdict on the file will bring us back here.
    await sendHint(clients.bus, file);
    return true;
  }

  const revocations = await allRevocations(clients);
  const { copies, skipped, basis } = plan.choose(entry, revocations, clients.now());
  const ours = new Map(
    [...objects].filter(([path, { labels }]) => {
      const owner = ownerOf(path, labels);
      return owner && fileId(owner) === fileId(file);
    }),
  );
  const heldSince = before.value?.heldSince ?? askedAt;
  const mayHold = entry && isEmptied(entry) && plan.covers(file) && askedAt - heldSince < holdMs(file, clients);
  const held = mayHold
    ? heldCopies(ours, before.value, { revocations, trust: await trustOf(entry, clients), now: clients.now() })
    : new Set<string>();
  // Removals come first, so that a write which keeps failing cannot hold back a revocation.
  for (const [path, { version }] of ours)
    if (!held.has(path) && !copies.some((copy) => copy.path === path) && !(await bucket.delete(path, version)))
      return false;

  const record: ExportedFile = {
    ...file,
    export: name,
    generation: entry?.generation ?? 0,
    exported: [],
    skipped,
    basis,
  };
  const versions: string[] = [];
  for (const copy of copies) {
    const { path, document, labels } = copy;
    const object = ours.get(path);
    if (!object && objects.has(path)) {
      record.error = `${path} is there already, and is not ours. Delete it, or export to another folder`;
      continue;
    }
    const version = isUpToDate(copy, object, before.value?.version)
      ? object?.version
      : await bucket.write(path, writeDocuments([document]), labels, object?.version);
    if (version === undefined) return false;
    versions.push(version);
    record.exported.push(document.metadata.name);
  }
  record.version = recordedVersion(versions);
  if (held.size > 0) Object.assign(record, { version: before.value?.version, basis: before.value?.basis, heldSince });

  // A hint for a newer entry may have found nothing to do, before our write landed.
  if ((await clients.catalog.get(records.entry.key(file))).revision !== revision) return false;
  return before.write(record);
}

function holdMs({ source }: FileRef, { config }: Clients): number {
  return config.sources.find(({ name }) => name === source)?.hold ?? 0;
}

/** A removal is not written again when trust settings change, and on AWS this function is not given the sources. */
async function trustOf({ source, trust }: Entry, clients: Clients): Promise<string> {
  const own = clients.sources.get(source)?.trustHash;
  return own ?? (await readRecord(records.workerSettings, undefined, clients)).value?.trust[source] ?? trust;
}
