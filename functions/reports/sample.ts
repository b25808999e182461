import { records } from "../../schemas/nats/records.ts";
import type { StatusReport } from "../../schemas/records/reports.ts";
import type { Clients } from "../runtime/function.ts";
import { readRecord } from "../runtime/records.ts";

/** Reading every report of a very large fleet takes a minute. */
const clustersInEachPeriod = 25;

/** The stored reports of a few clusters, by name. Each period takes the next few. */
export async function sampleReports(clients: Clients): Promise<Map<string, StatusReport[]>> {
  const { clusters, reconcileEvery } = clients.config;
  const turn = Math.floor(clients.now() / reconcileEvery) % Math.ceil(clusters.length / clustersInEachPeriod);
  const sample = clusters.slice(turn * clustersInEachPeriod, (turn + 1) * clustersInEachPeriod);
  return new Map(await Promise.all(sample.map(async ({ name }) => [name, await reportsOf(name, clients)] as const)));
}

async function reportsOf(cluster: string, clients: Clients): Promise<StatusReport[]> {
  const reports: StatusReport[] = [];
  for (let shard = 0; shard < (reports[0]?.shards ?? 1); shard++) {
    const { value } = await readRecord(records.clusterStatus, { cluster, shard }, clients);
    if (value) reports.push(value.report);
  }
  return reports;
}
