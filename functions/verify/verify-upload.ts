import { isProbe } from "../../rules/documents/file-names.ts";
import { afterNotification } from "../../rules/status/source-status.ts";
import { records } from "../../schemas/nats/records.ts";
import { subjects } from "../../schemas/nats/subjects.ts";
import { type Hint, wholeSource } from "../../schemas/nats/work.ts";
import { allOf, type Clients, defineFunction } from "../runtime/function.ts";
import { updateRecord } from "../runtime/records.ts";
import { bucketEvents, sendHint } from "../runtime/triggers.ts";
import { sendVerdict } from "./verdict.ts";

/** Judges a file that needs no registry. Any other goes to `verify-images`, so that an outage holds up only those. */
export const verifyUpload = defineFunction({
  name: "verify-upload",
  uses: ["sources", "signing"],
  on: bucketEvents,
  async handle(hint, clients) {
    if (hint.notified && (isProbe(hint.path) || hint.path === wholeSource)) return recordNotification(hint, clients);
    // Recording it first would delay the file, and recording it only after a verdict would blame it for a failed read.
    await allOf([judge(hint, clients), ...(hint.notified ? [recordNotification(hint, clients)] : [])]);
  },
});

async function judge(hint: Hint, clients: Clients): Promise<void> {
  const isJudged = await sendVerdict(hint, clients, async () => undefined);
  if (!isJudged) await sendHint(clients.bus, hint, subjects.images);
}

function recordNotification(hint: Hint, clients: Clients): Promise<void> {
  return updateRecord(records.sourceStatus, hint, (stored) => afterNotification(stored, hint, clients.now()), clients);
}
