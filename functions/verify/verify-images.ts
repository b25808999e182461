import { sha256 } from "../../rules/catalog/keys.ts";
import { answers, type Finding, type Question, questionId } from "../../rules/images/judge.ts";
import { printable } from "../../rules/text/printable.ts";
import type { Findings } from "../../rules/upload/examination.ts";
import type { Upload } from "../../schemas/catalog.ts";
import { messageOf } from "../../schemas/errors.ts";
import { records } from "../../schemas/records.ts";
import type { Hint } from "../../schemas/work.ts";
import { type Clients, defineFunction } from "../function.ts";
import { readRecord, writeRecord } from "../records.ts";
import { imageHints } from "../triggers.ts";
import { findAll, lookUp } from "./look-up.ts";
import { sendVerdict } from "./verdict.ts";

/** Judges a file with the registries' help. It reads the file afresh, so a retry never works on an old version. */
export const verifyImages = defineFunction({
  name: "verify-images",
  uses: ["sources", "registries", "signing"],
  on: imageHints,
  async handle(hint, clients) {
    await sendVerdict(hint, clients, (questions, upload) => findOrNoteDelay(questions, upload, hint, clients));
  },
});

/** Leaves the reason for a delay where `status` finds it. */
async function findOrNoteDelay(
  questions: Question[],
  upload: Upload,
  hint: Hint,
  clients: Clients,
): Promise<Findings | undefined> {
  const { value: earlier, revision, write } = await readRecord(records.delayedFile, hint, clients);
  try {
    const findings = await findAll(questions, (question) => findOrRecall(question, clients));
    if (earlier) await clients.state.forget(records.delayedFile.key(hint), revision);
    return findings;
  } catch (error) {
    const startedBy = earlier?.upload.version === upload.version ? earlier.startedBy : hint.found?.at;
    await write({ source: hint.source, path: hint.path, upload, startedBy, error: printable(messageOf(error), 400) });
    // `reconcile` sends its hint again each time. If each began its own retries, an outage would flood the dead letters.
    if (hint.recheck || (hint.found && hint.found.at !== startedBy)) return undefined;
    throw error;
  }
}

/** Only success is cached, since a missing image or signature may be pushed at any moment. */
async function findOrRecall(question: Question, clients: Clients): Promise<Finding> {
  const idFor = (signedBy = "") => ({ hash: sha256(`${questionId(question)} ${signedBy}`) });
  for (const signer of question.keys.length > 0 ? question.keys.map(({ id }) => id) : [undefined]) {
    const { value } = await readRecord(records.cachedImage, idFor(signer), clients);
    if (!value || !answers(value, question) || clients.now() > records.cachedImage.expiresAt(value)) continue;
    const { checkedAt, ...image } = value;
    return { is: "verified", image };
  }

  const finding = await lookUp(question, clients.registries);
  if (finding.is === "verified" && finding.image.children.length <= 1000) {
    const value = { ...finding.image, checkedAt: clients.now() };
    await writeRecord(records.cachedImage, { id: idFor(value.signedBy), value }, clients);
  }
  return finding;
}
