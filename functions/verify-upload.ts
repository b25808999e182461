import { seal } from "../rules/catalog/envelope.ts";
import { openEntry } from "../rules/catalog/open-entry.ts";
import { judgeUpload, stillTrusted } from "../rules/upload/judge.ts";
import { type Content, type FileRef, records, type Verdict } from "../schemas/catalog.ts";
import { uploadLimits } from "../schemas/limits.ts";
import { catalogKeys, subjects } from "../schemas/subjects.ts";
import { type Clients, defineFunction, type Source, sourceNamed } from "./function.ts";
import { bucketEvents } from "./triggers.ts";

/** Reads a file as it is now, whatever the event said, and passes on a verdict. */
export const verifyUpload = defineFunction({
  name: "verify-upload",
  on: bucketEvents,
  async handle(hint, clients) {
    const { path, reissue } = hint;
    const source = sourceNamed(hint.source, clients);
    const file = await source.bucket.read(path, uploadLimits.bytes);
    const verdict: Verdict = {
      source: hint.source,
      path,
      trust: source.trust,
      reissue,
      ...(file && judgeUpload(file, source.config, clients.now())),
    };
    if (verdict.refusal) verdict.content = await lastGoodVerifiedAgain(hint, source, clients);
    await clients.bus.publish(subjects.verdicts, seal(records.verdict, verdict, clients.keys.signer));
  },
});

/** The bucket no longer has the last good version, so after a change of trust it is taken from the catalog. */
async function lastGoodVerifiedAgain(
  file: FileRef,
  source: Source,
  { catalog, keys }: Clients,
): Promise<Content | undefined> {
  const key = catalogKeys.file(file);
  const entry = openEntry(key, (await catalog.get(key)).bytes, keys.keyring)?.value;
  if (!entry?.content || entry.trust === source.trust) return undefined;
  return stillTrusted(entry.content, source.config) ? entry.content : undefined;
}
