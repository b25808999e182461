import { nextWorkloadSummary } from "../../rules/drift/stored-summary.ts";
import { records } from "../../schemas/nats/records.ts";
import { reportTypes } from "../../schemas/nats/report-types.ts";
import { defineFunction } from "../runtime/function.ts";
import { updateRecord } from "../runtime/records.ts";
import { clusterReports } from "../runtime/triggers.ts";

/** Keeps each cluster's newest count of its privileged workloads. */
export const recordCensus = defineFunction({
  name: "record-census",
  uses: ["signing"],
  on: clusterReports(reportTypes.census),
  handle: ({ report, heardAt }, clients) =>
    updateRecord(records.census, report, (stored) => nextWorkloadSummary(report, heardAt, stored), clients),
});
