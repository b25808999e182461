import { allOf, defineFunction } from "../function.ts";
import { schedule } from "../triggers.ts";
import { publishClusterSettings, publishKeyList } from "./settings.ts";
import { reconcileSource } from "./source.ts";
import { surveyCatalog } from "./survey.ts";

/** Makes the catalog agree with the configuration and the buckets, whatever events were lost. */
export const reconcile = defineFunction({
  name: "reconcile",
  on: schedule("reconcile"),
  async handle(_tick, clients) {
    await publishKeyList(clients);
    await publishClusterSettings(clients);
    const survey = await surveyCatalog(clients);
    await allOf(
      [...clients.sources].map(([name, source]) => reconcileSource(source, survey.get(name) ?? new Map(), clients)),
    );
  },
});
