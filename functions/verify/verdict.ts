import { sign } from "../../rules/catalog/envelope.ts";
import { describedVersion } from "../../rules/catalog/next-entry.ts";
import { tryVerifyRecord } from "../../rules/catalog/verify-record.ts";
import { answers, type Question, questionId } from "../../rules/images/judge.ts";
import { Examination, type Findings } from "../../rules/upload/examination.ts";
import { judgeUpload, reexamination, uploadOf } from "../../rules/upload/judge.ts";
import { type Entry, type Upload, type Verdict, verdictType } from "../../schemas/catalog.ts";
import { uploadLimits } from "../../schemas/limits.ts";
import { records } from "../../schemas/records.ts";
import { subjects } from "../../schemas/subjects.ts";
import type { Hint } from "../../schemas/work.ts";
import { type Clients, type Source, sourceNamed } from "../function.ts";
import { readRecord } from "../records.ts";

/** Answers questions about digests, or with nothing says that it cannot. */
type Finder = (questions: Question[], upload: Upload) => Promise<Findings | undefined>;

type Judgement = Pick<Verdict, "content" | "refusal">;

/** Reads a file as it is now, whatever the event said, and sends a verdict. Tells whether `find` allowed one. */
export async function sendVerdict(hint: Hint, clients: Clients, find: Finder): Promise<boolean> {
  const source = sourceNamed(hint.source, clients);
  if (await isOvertaken(hint, source, clients)) return true;
  const judgement = await judgeCurrent(hint, source, clients, find);
  if (!judgement) return false;
  const { path, reissue } = hint;
  const verdict: Verdict = { source: hint.source, path, trust: source.trustHash, reissue, ...judgement };
  await clients.bus.publish(subjects.verdicts, sign(verdictType, verdict, clients.keys.signer));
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

async function judgeCurrent(
  hint: Hint,
  source: Source,
  clients: Clients,
  find: Finder,
): Promise<Judgement | undefined> {
  const { trust, trustHash, bucket } = source;
  const file = await bucket.read(hint.path, uploadLimits.bytes);
  if (!file) return {};

  let reading: Promise<Entry | undefined> | undefined;
  const published = () => (reading ??= readRecord(records.entry, hint, clients).then(({ value }) => value));
  async function judge(upload: Upload, examination: Examination): Promise<Judgement | undefined> {
    const questions = examination.isHopeless ? [] : examination.questions;
    const findings: Findings | undefined =
      questions.length > 0 ? await findBeyond(await published(), questions, (open) => find(open, upload)) : new Map();
    if (!findings) return undefined;
    const provisional = [...findings.values()].some(({ is }) => is !== "verified") || undefined;
    return judgeUpload({ ...upload, provisional }, examination.conclude(findings), trust);
  }

  const now = clients.now();
  const judgement = await judge(uploadOf(file, now), Examination.of(file, trust, now));
  if (!judgement?.refusal) return judgement;

  // The bucket no longer has the last good version, so after a change of trust it is taken from the catalog.
  const { content, trust: earlierTrust } = (await published()) ?? {};
  const lastGood = content && earlierTrust !== trustHash && reexamination(content, trust, now);
  if (!lastGood) return judgement;
  const again = await judge(content.upload, lastGood);
  return again && { ...judgement, content: again.content };
}

/** A digest that a file already has stays verified, so neither an outage nor a pruned registry can take it away. */
async function findBeyond(
  entry: Entry | undefined,
  questions: Question[],
  find: (questions: Question[]) => Promise<Findings | undefined>,
): Promise<Findings | undefined> {
  const known: Findings = new Map();
  for (const question of questions) {
    const image = entry?.content?.images.find((image) => answers(image, question));
    const signedBy = question.keys.length > 0 ? image?.signedBy : undefined;
    if (image) known.set(questionId(question), { is: "verified", image: { ...image, signedBy } });
  }
  const open = questions.filter((question) => !known.has(questionId(question)));
  const found = open.length > 0 ? await find(open) : [];
  return found && new Map([...known, ...found]);
}
