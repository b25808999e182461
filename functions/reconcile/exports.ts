import { isDeepStrictEqual } from "node:util";
import pMap from "p-map";
import { tryOpen } from "../../rules/catalog/envelope.ts";
import { exportPath, ownerOf } from "../../rules/export/plan.ts";
import { fileId } from "../../rules/sync/paths.ts";
import type { Entry, FileRef } from "../../schemas/catalog.ts";
import { type ExportedFile, stateRecords } from "../../schemas/state.ts";
import type { Clients, Export } from "../function.ts";
import { allRevocations } from "../revocations/merge.ts";
import { sendExportHint } from "../triggers.ts";

/** Lists an export once, and sends a hint for each copy that is missing, altered, expired or left over. */
export async function reconcileExport(
  { name, plan, bucket }: Export,
  entries: Entry[],
  clients: Clients,
): Promise<void> {
  const [objects, recorded, revocations] = await Promise.all([
    bucket.describeAll(),
    readRecords(name, clients),
    allRevocations(clients),
  ]);
  const due = new Map<string, FileRef>();
  for (const [path, { labels }] of objects) {
    const owner = ownerOf(path, labels);
    if (owner) due.set(fileId(owner), owner);
  }
  for (const entry of entries.filter((entry) => entry.content && plan.covers(entry))) {
    const record = recorded.get(fileId(entry));
    const { allowlists, skipped } = plan.choose(entry, revocations, clients.now());
    const version = allowlists.length > 0 ? objects.get(exportPath(entry))?.version : undefined;
    const isRight =
      record?.generation === entry.generation &&
      !record.error &&
      record.version === version &&
      isDeepStrictEqual(record.skipped, skipped) &&
      due.has(fileId(entry)) === allowlists.length > 0;
    if (isRight) due.delete(fileId(entry));
    else due.set(fileId(entry), entry);
  }
  await pMap(due.values(), (file) => sendExportHint(clients.bus, name, file), { concurrency: 64 });
}

async function readRecords(name: string, { state, keys }: Clients): Promise<Map<string, ExportedFile>> {
  const recorded = new Map<string, ExportedFile>();
  for await (const { bytes } of state.values(`exports.${name}.>`)) {
    const record = tryOpen(stateRecords.exportedFile, bytes, keys.keyring);
    if (record?.keyId === keys.signer.keyId) recorded.set(fileId(record.value), record.value);
  }
  return recorded;
}
