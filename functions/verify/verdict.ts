import type { BucketFile } from "../../clients/buckets/bucket.ts";
import { hashOf, versionsIn } from "../../rules/catalog/candidates.ts";
import { sign } from "../../rules/catalog/envelope.ts";
import { describedVersion } from "../../rules/catalog/next-entry.ts";
import { tryVerifyRecord } from "../../rules/catalog/verify-record.ts";
import { verifiedImagesIn } from "../../rules/revocation/invalidations.ts";
import { answersQuery, type ImageQuery, imageQueryId } from "../../rules/upload/images.ts";
import { decideUpload, reverification, uploadOf } from "../../rules/upload/verdict.ts";
import { type ImageResults, Verification } from "../../rules/upload/verification.ts";
import { uploadLimits } from "../../schemas/limits.ts";
import { records } from "../../schemas/nats/records.ts";
import { subjects } from "../../schemas/nats/subjects.ts";
import type { Hint } from "../../schemas/nats/work.ts";
import { type Entry, type Upload, type Verdict, verdictType } from "../../schemas/records/catalog.ts";
import { allOf, type Clients, type Source, sourceNamed } from "../runtime/function.ts";
import { readRecord } from "../runtime/records.ts";
import { placeOf, recordFilled, wentWithSource } from "./emptying.ts";

/** Answers questions about digests, or with nothing says that it cannot. */
type Finder = (queries: ImageQuery[], upload: Upload) => Promise<ImageResults | undefined>;

type Judgement = Pick<Verdict, "content" | "refusal" | "reverified" | "emptied">;

/** Reads a file as it is now, whatever the event said, and sends a verdict. Tells whether `find` allowed one. */
export async function sendVerdict(hint: Hint, clients: Clients, find: Finder): Promise<boolean> {
  const source = sourceNamed(hint.source, clients);
  if (await isOvertaken(hint, source, clients)) return true;
  // The place comes first, so that a file is never credited to an empty folder that has just replaced its own.
  const place = await placeOf(source);
  const [file, { value: entry }] = await Promise.all([
    source.bucket.read(hint.path, uploadLimits.bytes),
    readRecord(records.entry, hint, clients),
  ]);
  const judgement = file
    ? await judgeFile(file, entry, source, clients.now(), find)
    : { emptied: (await wentWithSource(hint, source, clients)) || undefined };
  if (!judgement) return false;
  const verdict: Verdict = { source: hint.source, path: hint.path, trust: source.trustHash, ...judgement };
  await allOf([
    clients.bus.publish(subjects.verdicts, sign(verdictType, verdict, clients.keys.signer)),
    ...(file ? [recordFilled(hint, place, clients)] : []),
  ]);
  return true;
}

/** Each `reconcile` during a long backlog sends the same hints again. Only the first of each costs a read of the bucket. */
async function isOvertaken(hint: Hint, { trustHash }: Source, { catalog, keys }: Clients): Promise<boolean> {
  if (!hint.found) return false;
  const key = records.entry.key(hint);
  const { bytes, revision } = await catalog.get(key);
  const entry = revision === hint.found.revision ? undefined : tryVerifyRecord(records.entry, { key, bytes }, keys);
  return (
    entry?.keyId === keys.signer.keyId &&
    entry.value.trust === trustHash &&
    describedVersion(entry.value) === hint.found.listed
  );
}

async function judgeFile(
  file: BucketFile,
  entry: Entry | undefined,
  { trust, trustHash }: Source,
  now: number,
  find: Finder,
): Promise<Judgement | undefined> {
  async function judge(upload: Upload, verification: Verification): Promise<Judgement | undefined> {
    const queries = verification.isHopeless ? [] : verification.queries;
    const results: ImageResults | undefined =
      queries.length > 0 ? await findBeyond(entry, queries, (open) => find(open, upload)) : new Map();
    if (!results) return undefined;
    const provisional = [...results.values()].some(({ is }) => is !== "verified") || undefined;
    return decideUpload({ ...upload, provisional }, verification.conclude(results), trust);
  }

  const judgement = await judge(uploadOf(file, now), Verification.of(file, trust, now));
  if (!judgement || !entry || entry.trust === trustHash) return judgement;

  // The bucket has only the newest version, so after a change of trust the others are taken from the catalog.
  // So is that one, if it is signed, since `publish` may yet find that the bucket's signatures are spent.
  const reverified: Judgement["reverified"] = [];
  for (const old of versionsIn(entry).filter((it) => it.signedBy || hashOf(it) !== hashOf(judgement.content))) {
    const verification = reverification(old, trust, now);
    const again = verification ? await judge(old.upload, verification) : {};
    if (!again) return undefined;
    if (!again.content) continue;
    const { documents, ...facts } = again.content;
    reverified.push(facts);
  }
  return { ...judgement, reverified };
}

/** A digest that a file already has stays verified, so neither an outage nor a pruned registry can take it away. */
async function findBeyond(
  entry: Entry | undefined,
  queries: ImageQuery[],
  find: (queries: ImageQuery[]) => Promise<ImageResults | undefined>,
): Promise<ImageResults | undefined> {
  const known: ImageResults = new Map();
  for (const query of queries) {
    const image = verifiedImagesIn([entry]).findLast((image) => answersQuery(image, query));
    const unsigned = query.signers.length === 0 && { signedBy: undefined, certificate: undefined };
    if (image) known.set(imageQueryId(query), { is: "verified", image: { ...image, ...unsigned } });
  }
  const open = queries.filter((query) => !known.has(imageQueryId(query)));
  const found = open.length > 0 ? await find(open) : [];
  return found && new Map([...known, ...found]);
}
