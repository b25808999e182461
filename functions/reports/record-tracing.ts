import { inBatches, jsonBytes } from "../../rules/collections/lists.ts";
import { currentReports } from "../../rules/status/tracing.ts";
import { limits } from "../../schemas/limits.ts";
import { records } from "../../schemas/nats/records.ts";
import { reportTypes } from "../../schemas/nats/report-types.ts";
import { type ClusterTracing, maxGateways, tracingRepeatMs } from "../../schemas/records/tracing-status.ts";
import { defineFunction } from "../runtime/function.ts";
import { updateRecord } from "../runtime/records.ts";
import { clusterReports } from "../runtime/triggers.ts";

/** Keeps each gateway's last word on how its nodes stand with their policies. */
export const recordTracing = defineFunction({
  name: "record-tracing",
  uses: ["signing"],
  on: clusterReports(reportTypes.tracing),
  async handle({ report, heardAt }, clients) {
    const { cluster, gateway } = report;
    function next(stored: ClusterTracing | undefined): ClusterTracing | undefined {
      const current = currentReports(stored, heardAt);
      // A gateway's clock may be set back, so it orders only reports that NATS took at about the same time.
      const recent = current.filter((it) => it.gateway === gateway && heardAt - it.heardAt < tracingRepeatMs);
      if (recent.some((it) => it.madeAt >= report.madeAt)) return undefined;
      const all = [{ ...report, heardAt }, ...current.filter((it) => it.gateway !== gateway)].slice(0, maxGateways);
      const [reports = []] = inBatches(all, jsonBytes, limits.catalogEntryBytes);
      return { cluster, reports };
    }
    await updateRecord(records.tracing, report, next, clients);
  },
});
