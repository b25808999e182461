import { isDeepStrictEqual } from "node:util";
import pMap from "p-map";
import { fileId } from "../../rules/catalog/paths.ts";
import { heldCopies } from "../../rules/export/hold.ts";
import { isUpToDate, ownerOf } from "../../rules/export/objects.ts";
import { records } from "../../schemas/nats/records.ts";
import type { Entry, FileRef } from "../../schemas/records/catalog.ts";
import { allRevocations } from "../revocations/merge.ts";
import type { Clients, Export } from "../runtime/function.ts";
import { listRecords } from "../runtime/records.ts";
import { sendExportHint } from "../runtime/triggers.ts";

/** Lists an export once, and sends a hint for each copy that is missing, altered, outdated, expired or left over. */
export async function reconcileExport(
  { name, plan, bucket }: Export,
  entries: Entry[],
  clients: Clients,
): Promise<void> {
  const [objects, signed, revocations] = await Promise.all([
    bucket.describeAll(),
    listRecords(records.exportedFile, clients, name),
    allRevocations(clients),
  ]);
  const ours = signed.filter(({ keyId }) => keyId === clients.keys.signer.keyId);
  const recorded = new Map(ours.map(({ value }) => [fileId(value), value]));
  const due = new Map<string, FileRef>();
  const wanted = new Set<string>();
  for (const entry of entries.filter((entry) => entry.content && plan.covers(entry))) {
    const record = recorded.get(fileId(entry));
    const { copies, skipped } = plan.choose(entry, revocations, clients.now());
    for (const { path } of copies) wanted.add(`${fileId(entry)} ${path}`);
    const isRight =
      record?.generation === entry.generation &&
      !record.error &&
      record.basis !== undefined &&
      isDeepStrictEqual(record.skipped, skipped) &&
      copies.every((copy) => isUpToDate(copy, objects.get(copy.path), record.version));
    if (!isRight) due.set(fileId(entry), entry);
  }
  // A held file gets a hint too, which is what ends its hold. Those go last, so that they hold up no revocation.
  const held = new Map<string, FileRef>();
  for (const [path, object] of objects) {
    const owner = ownerOf(path, object.labels);
    if (!owner || wanted.has(`${fileId(owner)} ${path}`)) continue;
    const record = recorded.get(fileId(owner));
    const terms = { revocations, trust: clients.sources.get(owner.source)?.trustHash, now: clients.now() };
    const isHeld = record?.heldSince !== undefined && heldCopies(new Map([[path, object]]), record, terms).size > 0;
    (isHeld ? held : due).set(fileId(owner), owner);
  }
  await pMap(new Map([...due, ...held]).values(), (file) => sendExportHint(clients.bus, name, file), {
    concurrency: 64,
  });
}
