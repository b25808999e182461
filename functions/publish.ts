import { seal } from "../rules/catalog/envelope.ts";
import { describedVersion, nextEntry, saysTheSame } from "../rules/catalog/next-entry.ts";
import { openEntry } from "../rules/catalog/open-entry.ts";
import { formatProblem } from "../rules/documents/problems.ts";
import { type Entry, records, type Verdict } from "../schemas/catalog.ts";
import { HallpassError } from "../schemas/errors.ts";
import { eventRepeatMs } from "../schemas/limits.ts";
import { catalogKeys, subjects } from "../schemas/subjects.ts";
import { announce } from "./announce.ts";
import { type Clients, defineFunction, type Source, sourceNamed } from "./function.ts";
import { refuseIfKeysAreOld } from "./reconcile/settings.ts";
import { sendHint, signedRecords } from "./triggers.ts";

const mostConflicts = 10;

/** Signs a verdict into the catalog, if it is still about the file that is in the bucket. */
export const publish = defineFunction({
  name: "publish",
  uses: ["sources", "signing"],
  on: signedRecords(subjects.verdicts, records.verdict),
  async handle(verdict, clients) {
    const source = sourceNamed(verdict.source, clients);
    if (verdict.trust !== source.trustHash) return;

    for (let conflicts = 0; conflicts < mostConflicts; conflicts++) {
      const result = await tryToWrite(verdict, source, clients);
      if (result === "conflict") continue;
      // A verdict on a change made just now may have found that the old entry said it all, before our write landed.
      if (result === "replaced" && !(await isCurrent(verdict, source))) {
        await sendHint(clients.bus, { source: verdict.source, path: verdict.path });
      }
      return;
    }
    throw new HallpassError("unavailable", `the catalog entry for ${verdict.path} keeps changing`);
  },
});

/** The catalog is read before the bucket. A newer verdict then either shows in the bucket or fails our write. */
async function tryToWrite(
  verdict: Verdict,
  source: Source,
  clients: Clients,
): Promise<"created" | "replaced" | "needless" | "conflict"> {
  const { catalog, keys } = clients;
  const key = catalogKeys.file(verdict);
  const { bytes, revision } = await catalog.get(key);
  if (!(await isCurrent(verdict, source))) return "needless";

  const previous = openEntry(key, bytes, keys.keyring);
  if (bytes && !previous) await refuseIfKeysAreOld(clients);
  const entry = nextEntry(previous?.value, verdict, clients.now());
  const isUpToDate = previous?.keyId === keys.signer.keyId && saysTheSame(previous.value, entry);
  if (isUpToDate && !verdict.reissue) {
    // This may be a retry, after a failure between the write and its events.
    if (clients.now() < previous.value.generation + eventRepeatMs) await announce(previous.value, clients);
    return "needless";
  }

  if (!(await catalog.put(key, seal(records.entry, entry, keys.signer), revision))) return "conflict";
  report(entry, clients);
  await announce(entry, clients);
  return previous ? "replaced" : "created";
}

async function isCurrent(verdict: Verdict, { bucket }: Source): Promise<boolean> {
  return (await bucket.version(verdict.path)) === describedVersion(verdict);
}

function report({ source, path, generation, content, refusal }: Entry, { log }: Clients): void {
  const problems = refusal?.problems.map((problem) => formatProblem(path, problem));
  if (problems) log.warn({ source, path, generation, problems }, "refused a file");
  else log.info({ source, path, generation }, content ? "published a file" : "removed a file");
}
