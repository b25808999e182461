import { subjects } from "../../schemas/nats/subjects.ts";
import { defineFunction } from "../runtime/function.ts";
import { bucketEvents, sendHint } from "../runtime/triggers.ts";
import { sendVerdict } from "./verdict.ts";

/** Judges a file that needs no registry. Any other goes to `verify-images`, so that an outage holds up only those. */
export const verifyUpload = defineFunction({
  name: "verify-upload",
  uses: ["sources", "signing"],
  on: bucketEvents,
  async handle(hint, clients) {
    const isJudged = await sendVerdict(hint, clients, async () => undefined);
    if (!isJudged) await sendHint(clients.bus, hint, subjects.images);
  },
});
