import { subjects } from "../../schemas/nats/subjects.ts";
import { defineFunction } from "../runtime/function.ts";
import { revocationHints, sendTick } from "../runtime/triggers.ts";
import { mergeRevocations } from "./merge.ts";

/** Puts a new revocation in the archive, and takes what it names out of the exports. */
export const keepRevocations = defineFunction({
  name: "keep-revocations",
  uses: ["archive", "signing"],
  on: revocationHints,
  async handle(_hint, clients) {
    await mergeRevocations(clients);
    if (clients.exportPlans.length > 0) await sendTick(subjects.tick("reconcile"), clients.bus);
  },
});
