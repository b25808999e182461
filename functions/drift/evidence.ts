import type { Advisories } from "../../rules/advisories/advisories.ts";
import { advisoryCauses, advisoryGaps } from "../../rules/drift/advisories.ts";
import type { Cause } from "../../rules/drift/findings.ts";
import { nodesFrom } from "../../rules/inventory/nodes.ts";
import { type BuildAnswer, queryBuild } from "../../rules/inventory/query.ts";
import { unique } from "../../rules/text/order.ts";
import { records } from "../../schemas/nats/records.ts";
import type { Clients } from "../runtime/function.ts";
import { storedProgram } from "../runtime/programs.ts";
import { listValues, stateReader } from "../runtime/records.ts";

/** It changes with a cluster's workload summary, its nodes' use and its inventory, and takes three small reads to find. */
export async function revisionsOf(cluster: string, { state }: Clients): Promise<number[]> {
  const filters = [records.census, records.nodeUse, records.nodeInventory].map(({ filter }) => filter(cluster));
  return Promise.all(filters.map(async (filter) => (await state.get(filter)).revision));
}

/** What a build's advisories are, and whether all of it has arrived. */
export type Examined = BuildAnswer & { isWhole: boolean };

/**
 * The advisories in the builds that a cluster's admitted pods run, what those cannot speak for, and whether any has yet to arrive.
 * `examined` is shared between clusters, by build.
 */
export async function readAdvisoryCauses(
  cluster: string,
  advisories: Advisories,
  examined: Map<string, Examined>,
  clients: Clients,
): Promise<{ causes: Cause[]; gaps: string[]; lacksBuilds: boolean }> {
  const nodes = nodesFrom(await listValues(records.nodeInventory, clients, cluster), clients.now());
  const admitted = nodes.flatMap(({ placements }) => placements).filter(({ allowlists }) => allowlists.length > 0);
  const answers: Examined[] = [];
  for (const id of unique(admitted.flatMap(({ builds }) => builds))) {
    const answer = examined.get(id) ?? (await examine(id, advisories, clients));
    examined.set(id, answer);
    answers.push(answer);
  }
  return {
    causes: advisoryCauses(nodes, (id) => examined.get(id)?.advisories ?? []),
    gaps: advisoryGaps(nodes, answers),
    lacksBuilds: answers.some(({ isWhole }) => !isWhole),
  };
}

async function examine(id: string, advisories: Advisories, clients: Clients): Promise<Examined> {
  const read = stateReader(clients);
  const build = (await read(records.build, { hash: id }))?.build;
  const program = build && (await storedProgram(build, read));
  const isWhole = program !== undefined && (!program.build.functions || program.functions !== undefined);
  return { ...queryBuild(program, { advisories }), isWhole };
}
