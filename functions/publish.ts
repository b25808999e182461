import { resumable, spentBetween, withSeenSignatures } from "../rules/approvals/replay.ts";
import { parseJson, uncheckedPayload, unlessRefused } from "../rules/catalog/envelope.ts";
import { describedVersion, isSameEntry, nextEntry } from "../rules/catalog/next-entry.ts";
import { formatProblem } from "../rules/documents/problems.ts";
import { withChanges } from "../rules/events/changes.ts";
import { signersOf } from "../rules/upload/trust.ts";
import { eventRepeatMs } from "../schemas/limits.ts";
import { records } from "../schemas/nats/records.ts";
import { subjects } from "../schemas/nats/subjects.ts";
import { type Entry, isTombstone, type Verdict, verdictType, writtenAt } from "../schemas/records/catalog.ts";
import { refuseIfKeysAreOld } from "./reconcile/settings.ts";
import { withoutReplays } from "./replay/check.ts";
import { recordMoves } from "./replay/moves.ts";
import { spend } from "./replay/spent.ts";
import { recordChange } from "./rollouts/change.ts";
import { rolloutsAreRestored } from "./rollouts/kept.ts";
import { announce } from "./runtime/announce.ts";
import { allOf, type Clients, defineFunction, type Source, sourceNamed } from "./runtime/function.ts";
import { indexFloor } from "./runtime/index-floor.ts";
import { readRecord, retryOnConflict } from "./runtime/records.ts";
import { sendHint, signedMessages } from "./runtime/triggers.ts";

/** Signs a verdict into the catalog, if it is still about the file that is in the bucket. */
export const publish = defineFunction({
  name: "publish",
  uses: ["sources", "archive", "signing"],
  on: signedMessages(subjects.verdicts, verdictType),
  async handle(verdict, clients) {
    const source = sourceNamed(verdict.source, clients);
    if (verdict.trust !== source.trustHash) return;

    const result = await retryOnConflict(`the catalog entry for ${verdict.path} keeps changing`, () =>
      tryToWrite(verdict, source, clients),
    );
    // A verdict on a change made just now may have found that the old entry said it all, before our write landed.
    if (result === "replaced" && !(await isCurrent(verdict, source))) {
      await sendHint(clients.bus, { source: verdict.source, path: verdict.path });
    }
  },
});

/** The catalog is read before the bucket. A newer verdict then either shows in the bucket or fails our write. */
async function tryToWrite(
  verdict: Verdict,
  source: Source,
  clients: Clients,
): Promise<"created" | "replaced" | "needless" | false> {
  const [{ value: previous, keyId, bytes, write }, floor] = await Promise.all([
    readRecord(records.entry, verdict, clients),
    indexFloor(source, clients),
  ]);
  if (!(await isCurrent(verdict, source))) return "needless";

  if (bytes && !previous) await refuseIfKeysAreOld(clients);
  // The archive may know of waves, an undo or signatures. `reconcile` finds the file again once it has read that.
  if (!bytes && !(await rolloutsAreRestored(clients))) {
    clients.log.info(
      { source: verdict.source, path: verdict.path },
      "a new file waits until the archive has been read",
    );
    return "needless";
  }
  const claimed = bytes && !previous ? claimedIn(bytes) : undefined;
  const checked = await withoutReplays(verdict, previous ?? claimed, source, clients);
  if (!checked) return "needless";
  const next = nextEntry(previous && resumable(previous, checked), checked, clients.now(), {
    floor,
    signers: signersOf(source.trust),
    firstWave: source.config.waves[0]?.groups,
    claimed,
  });
  const seen = withSeenSignatures(next, previous ?? claimed, checked);
  const hasNewKey = previous !== undefined && keyId !== clients.keys.signer.keyId;
  const isUpToDate = previous && !hasNewKey && isSameEntry(previous, seen);
  if (isUpToDate) {
    // This may be a retry, after a failure between the write and its events.
    if (Math.abs(clients.now() - writtenAt(previous)) < eventRepeatMs) await announce(previous, clients);
    return "needless";
  }

  const entry = withChanges(seen, previous);
  if (previous && isTombstone(entry) && !verdict.emptied) await recordMoves(previous, source, clients);
  // Were the entry written first, a crash could leave its old version's signatures good.
  await spend(spentBetween(previous ?? claimed, entry), entry, clients);
  if (!(await write(entry))) return false;
  report(entry, clients);
  await allOf([announce(entry, clients), recordChange(previous, entry, clients, hasNewKey)]);
  return previous ? "replaced" : "created";
}

async function isCurrent(verdict: Verdict, { bucket }: Source): Promise<boolean> {
  return (await bucket.version(verdict.path)) === describedVersion(verdict);
}

function claimedIn(bytes: Uint8Array): Entry | undefined {
  return unlessRefused(() => parseJson(records.entry.schema, uncheckedPayload(bytes), "an entry"));
}

function report(entry: Entry, { log }: Clients): void {
  const { source, path, generation, refusal } = entry;
  const problems = refusal?.problems.map((problem) => formatProblem(path, problem));
  if (problems) log.warn({ source, path, generation, problems }, "refused a file");
  else log.info({ source, path, generation }, isTombstone(entry) ? "removed a file" : "published a file");
}
