import { batchEvent } from "../../rules/events/runtime-batches.ts";
import { reportTypes } from "../../schemas/nats/report-types.ts";
import { emit } from "../runtime/announce.ts";
import { defineFunction } from "../runtime/function.ts";
import { clusterReports } from "../runtime/triggers.ts";
/** Hands a cluster's batches of runtime events to subscribers. They stay batches, and are opened by whoever reads them. */
export const recordRuntime = defineFunction({
  name: "record-runtime",
  uses: [],
  on: clusterReports(reportTypes.runtime),
  handle: ({ report: { cluster, batches } }, clients) =>
    emit(
      batches.map((batch) => batchEvent(cluster, batch)),
      clients,
    ),
});
