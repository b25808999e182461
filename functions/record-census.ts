import { nextCensus } from "../rules/drift/stored-census.ts";
import { records } from "../schemas/records.ts";
import { reportTypes } from "../schemas/report-types.ts";
import { defineFunction } from "./function.ts";
import { updateRecord } from "./records.ts";
import { clusterReports } from "./triggers.ts";

/** Keeps each cluster's newest count of its privileged workloads. */
export const recordCensus = defineFunction({
  name: "record-census",
  uses: ["signing"],
  on: clusterReports(reportTypes.census),
  handle: ({ report, heardAt }, clients) =>
    updateRecord(records.census, report, (stored) => nextCensus(report, heardAt, stored), clients),
});
