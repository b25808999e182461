import { signerOf, type TrustedSigner } from "../../rules/approvals/signers.ts";
import { sha256 } from "../../rules/catalog/keys.ts";
import { printable } from "../../rules/text/printable.ts";
import { answersQuery, type ImageQuery, type ImageResult, imageQueryId } from "../../rules/upload/images.ts";
import type { ImageResults } from "../../rules/upload/verification.ts";
import { messageOf } from "../../schemas/errors.ts";
import { records } from "../../schemas/nats/records.ts";
import type { Hint } from "../../schemas/nats/work.ts";
import type { Upload } from "../../schemas/records/catalog.ts";
import { type Clients, defineFunction } from "../runtime/function.ts";
import { readRecord, writeRecord } from "../runtime/records.ts";
import { imageHints } from "../runtime/triggers.ts";
import { findAll, lookUp } from "./look-up.ts";
import { sendVerdict } from "./verdict.ts";

/** Judges a file with the registries' help. It reads the file afresh, so a retry never works on an old version. */
export const verifyImages = defineFunction({
  name: "verify-images",
  uses: ["sources", "registries", "signing"],
  on: imageHints,
  async handle(hint, clients) {
    await sendVerdict(hint, clients, (queries, upload) => findOrNoteDelay(queries, upload, hint, clients));
  },
});

/** Leaves the reason for a delay where `status` finds it. */
async function findOrNoteDelay(
  queries: ImageQuery[],
  upload: Upload,
  hint: Hint,
  clients: Clients,
): Promise<ImageResults | undefined> {
  const { value: earlier, revision, write } = await readRecord(records.delayedFile, hint, clients);
  try {
    const results = await findAll(queries, (query) => findOrRecall(query, clients));
    if (earlier) await clients.state.forget(records.delayedFile.key(hint), revision);
    return results;
  } catch (error) {
    const startedBy = earlier?.upload.version === upload.version ? earlier.startedBy : hint.found?.at;
    await write({ source: hint.source, path: hint.path, upload, startedBy, error: printable(messageOf(error), 400) });
    // `reconcile` sends its hint again each time. If each began its own retries, an outage would flood the dead letters.
    if (hint.recheck || (hint.found && hint.found.at !== startedBy)) return undefined;
    throw error;
  }
}

/** Only success is cached, since a missing image or signature may be pushed at any moment. */
async function findOrRecall(query: ImageQuery, clients: Clients): Promise<ImageResult> {
  const idFor = (signer?: TrustedSigner) => ({ hash: sha256(`${imageQueryId(query)} ${signer?.id ?? ""}`) });
  for (const signer of query.signers.length > 0 ? query.signers : [undefined]) {
    const { value } = await readRecord(records.cachedImage, idFor(signer), clients);
    if (!value || !answersQuery(value, query)) continue;
    const { checkedAt, ...image } = value;
    return { is: "verified", image };
  }

  const result = await lookUp(query, clients.registries);
  if (result.is === "verified" && result.image.children.length <= 1000) {
    const value = { ...result.image, checkedAt: clients.now() };
    const signer = signerOf({ signedBy: "", ...value }, query.signers);
    await writeRecord(records.cachedImage, { id: idFor(signer), value }, clients);
  }
  return result;
}
