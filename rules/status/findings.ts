import type { FleetStatus } from "../../schemas/output/status.ts";
import { driftResyncMs } from "../../schemas/records/findings.ts";
import { bySeverity } from "../drift/findings.ts";
import type { FleetRecords } from "./records.ts";

type FleetFindings = Pick<FleetStatus, "findings" | "findingsApart" | "findingGaps">;

/** The gravest first. A cluster that reports and has not lately been examined is a gap, and not a clean one. */
export function findingsOfFleet({ config, findings: stored, statuses, now }: FleetRecords): FleetFindings {
  const byCluster = new Map(stored.map(({ value }) => [value.cluster, value]));
  const all = config.clusters.flatMap(({ name }) => byCluster.get(name)?.findings ?? []).sort(bySeverity);
  function gapsIn(cluster: string): string[] {
    const { gaps, checkedAt } = byCluster.get(cluster) ?? {};
    if (checkedAt === undefined)
      return statuses.get(cluster)?.length ? ["its workloads have not been examined yet"] : [];
    return now < checkedAt + driftResyncMs + 3 * config.reconcileEvery
      ? (gaps ?? [])
      : ["its workloads have not been examined lately. Check the workers' log"];
  }
  return {
    findings: all.filter(({ apart }) => !apart),
    findingsApart: all.filter(({ apart }) => apart),
    findingGaps: config.clusters.flatMap(({ name }) => gapsIn(name).map((why) => ({ cluster: name, why }))),
  };
}
