import { advisoryCauses, type Cause } from "../../rules/drift/findings.ts";
import type { Advisories } from "../../rules/inventory/advisories.ts";
import { type AdvisoryMatch, matchAdvisories } from "../../rules/inventory/match.ts";
import { nodesFrom } from "../../rules/inventory/nodes.ts";
import { unique } from "../../rules/text/order.ts";
import { records } from "../../schemas/nats/records.ts";
import type { Clients } from "../runtime/function.ts";
import { listValues, readRecord } from "../runtime/records.ts";

/** It changes with a cluster's workload summary, its nodes' use and its inventory, and takes three small reads to find. */
export async function revisionsOf(cluster: string, { state }: Clients): Promise<number[]> {
  const filters = [records.census, records.nodeUse, records.nodeInventory].map(({ filter }) => filter(cluster));
  return Promise.all(filters.map(async (filter) => (await state.get(filter)).revision));
}

/**
 * The advisories in the builds that a cluster's admitted pods run, and whether any of those has yet to arrive.
 * `matched` is shared between clusters, by build.
 */
export async function readAdvisoryCauses(
  cluster: string,
  advisories: Advisories,
  matched: Map<string, AdvisoryMatch[]>,
  clients: Clients,
): Promise<{ causes: Cause[]; lacksBuilds: boolean }> {
  const nodes = nodesFrom(await listValues(records.nodeInventory, clients, cluster), clients.now());
  const admitted = nodes.flatMap(({ placements }) => placements).filter(({ allowlists }) => allowlists.length > 0);
  const ids = unique(admitted.flatMap(({ builds }) => builds));
  for (const id of ids.filter((id) => !matched.has(id))) {
    const build = (await readRecord(records.build, { hash: id }, clients)).value?.build;
    if (build) matched.set(id, matchAdvisories(build, advisories));
  }
  return {
    causes: advisoryCauses(nodes, (id) => matched.get(id) ?? []),
    lacksBuilds: ids.some((id) => !matched.has(id)),
  };
}
