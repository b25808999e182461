import { inBatches, jsonBytes } from "../rules/collect.ts";
import { currentReports } from "../rules/status/tracing.ts";
import { limits } from "../schemas/limits.ts";
import { records } from "../schemas/records.ts";
import { reportTypes } from "../schemas/report-types.ts";
import type { ClusterTracing } from "../schemas/tracing-status.ts";
import { mostGateways } from "../schemas/tracing-status.ts";
import { defineFunction } from "./function.ts";
import { updateRecord } from "./records.ts";
import { clusterReports } from "./triggers.ts";

/** Keeps each gateway's last word on how its nodes stand with their policies. */
export const recordTracing = defineFunction({
  name: "record-tracing",
  uses: ["signing"],
  on: clusterReports(reportTypes.tracing),
  async handle({ report, heardAt }, clients) {
    const { cluster, gateway } = report;
    function next(stored: ClusterTracing | undefined): ClusterTracing | undefined {
      const current = currentReports(stored, heardAt);
      if (current.some((it) => it.gateway === gateway && it.madeAt >= report.madeAt)) return undefined;
      const all = [{ ...report, heardAt }, ...current.filter((it) => it.gateway !== gateway)].slice(0, mostGateways);
      const [reports = []] = inBatches(all, jsonBytes, limits.catalogEntryBytes);
      return { cluster, reports };
    }
    await updateRecord(records.tracing, report, next, clients);
  },
});
