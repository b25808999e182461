import { records } from "../../schemas/nats/records.ts";
import { subjects } from "../../schemas/nats/subjects.ts";
import { keepSpent } from "../replay/spent.ts";
import { announce } from "../runtime/announce.ts";
import { allOf, defineFunction } from "../runtime/function.ts";
import { readRecord } from "../runtime/records.ts";
import { rolloutHints, sendTick } from "../runtime/triggers.ts";
import { keepEntry } from "./kept.ts";

/** Puts an entry and its spent signatures in the archive, and passes a rollout's new state on to the exports and to `advance-rollouts`. */
export const keepRollouts = defineFunction({
  name: "keep-rollouts",
  uses: ["archive", "signing"],
  on: rolloutHints,
  async handle(file, clients) {
    const { value: entry } = await readRecord(records.entry, file, clients);
    if (!entry) return;
    await allOf([
      keepSpent(clients, file).then(() => keepEntry(entry, clients)),
      ...(entry.step?.generation === entry.generation ? [announce(entry, clients)] : []),
      ...(entry.candidates ? [sendTick(subjects.tick("advance-rollouts"), clients.bus)] : []),
    ]);
  },
});
