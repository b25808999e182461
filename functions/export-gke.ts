import { sha256 } from "../rules/catalog/keys.ts";
import { fileId } from "../rules/catalog/paths.ts";
import { writeDocuments } from "../rules/documents/write.ts";
import { exportPath, ownerLabels, ownerOf } from "../rules/export/plan.ts";
import { HallpassError } from "../schemas/errors.ts";
import { records } from "../schemas/nats/records.ts";
import type { FileRef } from "../schemas/records/catalog.ts";
import type { ExportedFile } from "../schemas/records/state.ts";
import { allRevocations } from "./revocations/merge.ts";
import { type Clients, defineFunction, type Export } from "./runtime/function.ts";
import { readRecord, retryOnConflict } from "./runtime/records.ts";
import { exportHints, sendHint } from "./runtime/triggers.ts";

const maxAttempts = 5;

/** Makes a file's copy in a GCS bucket agree with the catalog, for GKE Autopilot clusters to sync from. */
export const exportGke = defineFunction({
  name: "export-gke",
  uses: ["exports", "archive", "signing"],
  on: exportHints,
  async handle({ export: name, source, path }, clients) {
    const target = clients.exports.get(name);
    if (!target) throw new HallpassError("unavailable", `the configuration has no export named ${name}`);
    const attempt = () => tryToExport({ source, path }, target, clients);
    await retryOnConflict(`the copy of ${path} in ${name} keeps changing`, attempt, maxAttempts);
  },
});

/** The object is read before the catalog. A newer entry then either shows in the catalog or fails our write. */
async function tryToExport(file: FileRef, { name, plan, bucket }: Export, clients: Clients): Promise<boolean> {
  const path = exportPath(file);
  const before = await readRecord(records.exportedFile, { ...file, export: name }, clients);
  const object = await bucket.describe(path);
  const { value: entry, revision } = await readRecord(records.entry, file, clients);
  if (!entry && plan.covers(file)) {
    // Absence removes nothing: the catalog may be being rebuilt. A verdict on the file will bring us back here.
    await sendHint(clients.bus, file);
    return true;
  }

  const { allowlists, skipped } = plan.choose(entry, await allRevocations(clients), clients.now());
  const record: ExportedFile = { ...file, export: name, generation: entry?.generation ?? 0, exported: [], skipped };
  const owner = object && ownerOf(path, object.labels);
  if (object && (!owner || fileId(owner) !== fileId(file))) {
    if (allowlists.length > 0)
      record.error = `${path} is there already, and is not ours. Delete it, or export to another folder`;
  } else if (allowlists.length > 0) {
    const text = writeDocuments(allowlists.map(({ document }) => document));
    const labels = { ...ownerLabels(file), "hallpass-sha256": sha256(text) };
    const isThere = object?.version === before.value?.version && object?.labels["hallpass-sha256"] === sha256(text);
    record.version = isThere ? object?.version : await bucket.write(path, text, labels, object?.version);
    record.exported = allowlists.map(({ name }) => name);
    if (record.version === undefined) return false;
  } else if (object && !(await bucket.delete(path, object.version))) return false;

  // A hint for a newer entry may have found nothing to do, before our write landed.
  if ((await clients.catalog.get(records.entry.key(file))).revision !== revision) return false;
  return before.write(record);
}
