import { approvalsOf, hasLostSigner } from "../../rules/approvals/quorum.ts";
import { signerOf } from "../../rules/approvals/signers.ts";
import { versionsIn } from "../../rules/catalog/candidates.ts";
import { withoutSignedBy } from "../../rules/catalog/next-entry.ts";
import { fileEvents } from "../../rules/events/file-events.ts";
import { eventRepeatMs } from "../../schemas/limits.ts";
import { records } from "../../schemas/nats/records.ts";
import { type Content, type Entry, writtenAt } from "../../schemas/records/catalog.ts";
import type { SignedBy } from "../../schemas/records/signatures.ts";
import { emit } from "../runtime/announce.ts";
import type { Clients, Source } from "../runtime/function.ts";
import { writeRecord } from "../runtime/records.ts";
import type { CatalogFile } from "./scan.ts";

/** Removes what a withdrawn signer approved. It needs only the catalog, so that no other outage can delay it. */
export async function withdrawDistrusted(
  source: Source,
  files: Map<string, CatalogFile>,
  clients: Clients,
): Promise<void> {
  const { fileSigners, approvals } = source.trust;
  const isTrusted = (signed: SignedBy) => fileSigners.length === 0 || signerOf(signed, fileSigners) !== undefined;
  const isWithdrawn = (content: Content) => hasLostSigner(content, isTrusted, approvals);
  for (const file of files.values()) {
    const withdrawn = versionsIn(file.entry ?? {}).find(isWithdrawn);
    if (!file.entry || !withdrawn) continue;

    const entry = withoutSignedBy(file.entry, isWithdrawn, clients.now());
    if (!(await writeRecord(records.entry, { id: entry, value: entry, revision: file.revision }, clients))) continue;
    file.entry = entry;
    const { source: name, path } = entry;
    const signedBy = approvalsOf(withdrawn).find((it) => !isTrusted(it))?.signedBy;
    clients.log.warn({ source: name, path, signedBy }, "withdrew a file whose signer is no longer trusted");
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
