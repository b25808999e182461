import { holdingsEvents, installationEvents } from "../../rules/events/cluster-events.ts";
import { bearsOnRollouts } from "../../rules/status/waves.ts";
import { records } from "../../schemas/nats/records.ts";
import { reportTypes } from "../../schemas/nats/report-types.ts";
import { subjects } from "../../schemas/nats/subjects.ts";
import { reportEveryMs, type StatusReport } from "../../schemas/records/reports.ts";
import type { ClusterStatus } from "../../schemas/records/state.ts";
import { emit } from "../runtime/announce.ts";
import { type Clients, defineFunction } from "../runtime/function.ts";
import { readRecord, updateRecord } from "../runtime/records.ts";
import { clusterReports, sendTick } from "../runtime/triggers.ts";

const maxSkewMs = 5 * 60_000;

/** Keeps each cluster's newest report of what it has installed. */
export const recordStatus = defineFunction({
  name: "record-status",
  uses: ["signing"],
  on: clusterReports(reportTypes.status),
  async handle(status, clients) {
    let movesRollout = false;
    async function next(stored: ClusterStatus | undefined): Promise<ClusterStatus | undefined> {
      if (stored && !supersedes(status, stored)) return undefined;
      const earlier = await earlierReports(status.report, stored?.report, clients);
      const news = installationEvents(status.report, earlier, status.heardAt);
      await emit([...news, ...holdingsEvents(status, stored)], clients);
      movesRollout = bearsOnRollouts(status.report, earlier, clients.config);
      return status;
    }
    await updateRecord(records.clusterStatus, status.report, next, clients);
    if (movesRollout) await sendTick(subjects.tick("advance-rollouts"), clients.bus);
  },
});

/** A cluster's clock may be set back. So its generations order only the reports that NATS took at about the same time. */
function supersedes(next: ClusterStatus, stored: ClusterStatus): boolean {
  if (next.heardAt > stored.heardAt + reportEveryMs) return next.report.generation !== stored.report.generation;
  const wasMisdated = stored.report.generation > stored.heardAt + maxSkewMs;
  return (
    next.report.generation > stored.report.generation ||
    (wasMisdated && next.heardAt > stored.heardAt && next.report.generation < stored.report.generation - maxSkewMs)
  );
}

/** When a cluster changes its number of shards, its files move between them. */
async function earlierReports(
  { cluster, shards }: StatusReport,
  same: StatusReport | undefined,
  clients: Clients,
): Promise<StatusReport[]> {
  if (same?.shards === shards) return [same];
  const found: StatusReport[] = [];
  for (let shard = 0; shard < Math.max(shards, same?.shards ?? 0); shard++) {
    const { value } = await readRecord(records.clusterStatus, { cluster, shard }, clients);
    if (value) found.push(value.report);
  }
  return found;
}
