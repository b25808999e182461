import { approvalsOf } from "../../rules/approvals/quorum.ts";
import { acceptedIn, currentIn, withoutSpent } from "../../rules/approvals/replay.ts";
import { fileHash, spentSignaturePath } from "../../rules/archive/layout.ts";
import { printable } from "../../rules/text/printable.ts";
import { messageOf } from "../../schemas/errors.ts";
import { records } from "../../schemas/nats/records.ts";
import type { Entry, FileRef, Upload, Verdict } from "../../schemas/records/catalog.ts";
import type { Clients, Source } from "../runtime/function.ts";
import { mentioning, readRecord } from "../runtime/records.ts";
import { spendingsOf } from "./spent.ts";

/** A verdict in which no spent signature counts. There is none while the archive cannot say which those are. */
export async function withoutReplays(
  verdict: Verdict,
  previous: Entry | undefined,
  { trust }: Source,
  clients: Clients,
): Promise<Verdict | undefined> {
  const [version, accepted] = [verdict.content ?? verdict.refusal, acceptedIn(previous)];
  const fresh = approvalsOf(version).filter(({ signature }) => !accepted.includes(signature));
  if (!version || fresh.length === 0) return verdict;
  try {
    const spent = await Promise.all(
      fresh.map(async (it) => ((await isSpent(it.signature, verdict, clients)) ? [it] : [])),
    );
    return withoutSpent(verdict, spent.flat(), trust);
  } catch (error) {
    return noteDelay(verdict, version.upload, error, clients);
  }
}

/** A signature that is spent at one file still counts for a copy of a version that is current at another. */
async function isSpent(id: string, file: FileRef, clients: Clients): Promise<boolean> {
  const [here, spendings] = [{ id, file: fileHash(file) }, await spendingsOf(id, clients)];
  if (spendings.includes(spentSignaturePath(here))) return true;
  if (spendings.length === 0 || (await readRecord(records.movedSignature, here, clients)).value) return false;
  const others = (await mentioning(id, records.entry, clients)).filter(({ source }) => clients.sources.has(source));
  return !others.some((entry) => currentIn(entry).some((it) => it.id === id));
}

/** It is tried once more at once. After that `reconcile` finds it, or an outage would flood the dead letters. */
async function noteDelay(
  { source, path }: FileRef,
  upload: Upload,
  error: unknown,
  clients: Clients,
): Promise<undefined> {
  const { value: earlier, write } = await readRecord(records.delayedFile, { source, path }, clients);
  await write({ source, path, upload, waitsFor: "archive", error: printable(messageOf(error), 400) });
  if (earlier?.upload.version !== upload.version) throw error;
  return undefined;
}
