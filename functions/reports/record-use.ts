import { isWorthStoring, withRun } from "../../rules/use/history.ts";
import { nextNodeUse } from "../../rules/use/node-use.ts";
import { records } from "../../schemas/nats/records.ts";
import { reportTypes } from "../../schemas/nats/report-types.ts";
import { idOfHistory, type UseHistory } from "../../schemas/records/use.ts";
import { defineFunction } from "../runtime/function.ts";
import { updateRecord } from "../runtime/records.ts";
import { clusterReports } from "../runtime/triggers.ts";

/** Keeps each node's newest totals, and for each container of a workload all that it has ever been seen to use. */
export const recordUse = defineFunction({
  name: "record-use",
  uses: ["signing"],
  on: clusterReports(reportTypes.use),
  async handle({ report, heardAt }, clients) {
    const use = { ...report, heardAt };
    for (const run of report.runs) {
      const next = (stored: UseHistory | undefined) => {
        const history = withRun(stored, run, use);
        return isWorthStoring(history, stored) ? history : undefined;
      };
      await updateRecord(records.useHistory, { cluster: report.cluster, hash: idOfHistory(run) }, next, clients);
    }
    await updateRecord(records.nodeUse, report, (stored) => nextNodeUse(report, heardAt, stored), clients);
  },
});
