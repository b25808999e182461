import { spentBetween, withSeenSignatures } from "../../rules/approvals/replay.ts";
import { displacedBy, standingOf } from "../../rules/catalog/steps.ts";
import { withChanges } from "../../rules/events/changes.ts";
import { fileEvents } from "../../rules/events/file-events.ts";
import { records } from "../../schemas/nats/records.ts";
import type { Content, Entry, FileRef } from "../../schemas/records/catalog.ts";
import { spend } from "../replay/spent.ts";
import { emit } from "../runtime/announce.ts";
import { allOf, type Clients } from "../runtime/function.ts";
import { readRecord, retryOnConflict } from "../runtime/records.ts";
import { sendHint, sendRolloutHint } from "../runtime/triggers.ts";
import { needsKeeping } from "./kept.ts";

/** It takes no worker and no bucket, so a command has all of these too. */
export type StepClients = Pick<Clients, "config" | "catalog" | "state" | "keys" | "bus" | "now">;

/**
 * Signs a step of a rollout into the catalog. `decide` is given the entry as it is now, and gives the next, or why there
 * is nothing to do. That is returned.
 */
export function publishStep(
  file: FileRef,
  decide: (entry: Entry) => Promise<Entry | string> | Entry | string,
  clients: StepClients,
): Promise<Entry | string> {
  return retryOnConflict(`The catalog entry for ${file.path} keeps changing. Try again.`, async () => {
    const { value: previous, write } = await readRecord(records.entry, file, clients);
    const next = previous ? await decide(previous) : "the catalog has no such file";
    if (typeof next === "string") return next;
    const entry = withChanges(withSeenSignatures(next, next), previous);
    await spend(spentBetween(previous, entry), entry, clients);
    if (!(await write(entry))) return false;
    await allOf([emit(fileEvents(entry), clients), recordChange(previous, entry, clients)]);
    if (entry.step?.action === "restored") await sendHint(clients.bus, { source: file.source, path: file.path });
    return entry;
  });
}

/** Keeps what an undo would need, and what the bucket could not tell again. A new key signs the earlier version too. */
export async function recordChange(
  previous: Entry | undefined,
  entry: Entry,
  clients: StepClients,
  hasNewKey = false,
): Promise<void> {
  const { source, path, trust } = entry;
  const content = displacedBy(previous, entry) ?? (hasNewKey ? await earlierVersionOf(entry, clients) : undefined);
  const isKept = entry.step ?? [previous, entry].some((it) => it && needsKeeping(it, clients.config));
  const keepEarlier = async (content: Content) => {
    const { write } = await readRecord(records.earlierVersion, entry, clients);
    // The entry stands whether or not there is room for this. Without it, an undo says that it knows no earlier version.
    await write({ source, path, trust, standing: standingOf(entry), content }).catch(() => undefined);
  };
  await allOf([...(content ? [keepEarlier(content)] : []), ...(isKept ? [sendRolloutHint(clients.bus, entry)] : [])]);
}

/** The version that an undo of this entry would bring back. The entry may not have caught up with the workers' trust settings. */
export async function earlierVersionOf(entry: Entry, clients: StepClients): Promise<Content | undefined> {
  const [{ value }, { value: workers }] = await Promise.all([
    readRecord(records.earlierVersion, entry, clients),
    readRecord(records.workerSettings, undefined, clients),
  ]);
  const isTrusted = [entry.trust, workers?.trust[entry.source] ?? entry.trust].every((it) => it === value?.trust);
  return isTrusted && value?.standing === standingOf(entry) ? value.content : undefined;
}
