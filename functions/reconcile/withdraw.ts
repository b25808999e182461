import { versionsIn } from "../../rules/catalog/candidates.ts";
import { withoutSignedBy } from "../../rules/catalog/next-entry.ts";
import { fileEvents } from "../../rules/events/file-events.ts";
import { trustsSigner } from "../../rules/upload/trust.ts";
import { eventRepeatMs } from "../../schemas/limits.ts";
import { records } from "../../schemas/nats/records.ts";
import { type Content, type Entry, writtenAt } from "../../schemas/records/catalog.ts";
import { emit } from "../runtime/announce.ts";
import type { Clients, Source } from "../runtime/function.ts";
import { writeRecord } from "../runtime/records.ts";
import type { CatalogFile } from "./scan.ts";

/** Removes what a withdrawn key signed. It needs only the catalog, so that no other outage can delay it. */
export async function withdrawDistrusted(
  source: Source,
  files: Map<string, CatalogFile>,
  clients: Clients,
): Promise<void> {
  const isWithdrawn = ({ signedBy }: Content) => signedBy !== undefined && !trustsSigner(signedBy, source.trust);
  for (const file of files.values()) {
    const signedBy = versionsIn(file.entry ?? {}).find(isWithdrawn)?.signedBy;
    if (!file.entry || signedBy === undefined) continue;

    const entry = withoutSignedBy(file.entry, isWithdrawn, clients.now());
    if (!(await writeRecord(records.entry, { id: entry, value: entry, revision: file.revision }, clients))) continue;
    file.entry = entry;
    const { source: name, path } = entry;
    clients.log.warn({ source: name, path, signedBy }, "withdrew a file whose key is no longer trusted");
  }
}

/** It covers earlier runs too, since one may have failed between its writes and their events. */
export function announceDistrusted(entries: Entry[], clients: Clients): Promise<void> {
  return emit(entries.filter((entry) => isJustWithdrawn(entry, clients.now())).flatMap(fileEvents), clients);
}

function isJustWithdrawn(entry: Entry, now: number): boolean {
  const [{ generation, removal }, isRecent] = [entry, Math.abs(now - writtenAt(entry)) < eventRepeatMs];
  return removal?.reason === "untrusted" && removal.generation === generation && isRecent;
}
