import { decisionEvents } from "../../rules/events/cluster-events.ts";
import { reportTypes } from "../../schemas/nats/report-types.ts";
import { emit } from "../runtime/announce.ts";
import { defineFunction } from "../runtime/function.ts";
import { clusterReports } from "../runtime/triggers.ts";

/** Turns a cluster's batch of admission decisions into events. */
export const recordDecisions = defineFunction({
  name: "record-decisions",
  uses: [],
  on: clusterReports(reportTypes.decisions),
  async handle({ report }, clients) {
    const { cluster, dropped } = report;
    if (dropped > 0) clients.log.warn({ cluster, dropped }, "a cluster could not report some of its decisions");
    await emit(decisionEvents(report), clients);
  },
});
