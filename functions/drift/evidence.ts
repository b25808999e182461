import type { Advisories } from "../../rules/advisories/advisories.ts";
import { advisoryCauses, advisoryGaps, awaitedFindings } from "../../rules/drift/advisories.ts";
import type { Cause } from "../../rules/drift/findings.ts";
import type { WorkloadSummary } from "../../rules/drift/stored-summary.ts";
import { inventoryGaps, nodesFrom } from "../../rules/inventory/nodes.ts";
import { type BuildAnswer, queryBuild } from "../../rules/inventory/query.ts";
import { unique } from "../../rules/text/order.ts";
import { printable } from "../../rules/text/printable.ts";
import { records } from "../../schemas/nats/records.ts";
import type { Finding } from "../../schemas/records/findings.ts";
import type { KnownAdvisories } from "../runtime/advisories.ts";
import type { Clients } from "../runtime/function.ts";
import { storedProgram } from "../runtime/programs.ts";
import { listValues, stateReader } from "../runtime/records.ts";

/** It changes with a cluster's workload summary, its nodes' use and its inventory, and takes three small reads to find. */
export async function revisionsOf(cluster: string, { state }: Clients): Promise<number[]> {
  const filters = [records.census, records.nodeUse, records.nodeInventory].map(({ filter }) => filter(cluster));
  return Promise.all(filters.map(async (filter) => (await state.get(filter)).revision));
}

/** What a build's advisories are, and whether all of it has arrived. */
type Examined = BuildAnswer & { isWhole: boolean };

/** What one round of `detect-drift` knows of advisories. */
export interface Round {
  /** Text says why they could not be read. */
  known: KnownAdvisories | string | undefined;
  /** By build, for all clusters. */
  examined: Map<string, Examined>;
}

interface AdvisoryEvidence {
  causes: Cause[];
  /** The earlier findings that can be neither confirmed nor cleared. */
  unsettled: Finding[];
  gaps: string[];
  /** Whether any build has yet to arrive. */
  lacksBuilds: boolean;
}

/** The advisories in the builds that a cluster's admitted pods run. */
export async function readAdvisoryEvidence(
  { cluster, workloads, nodes: busyNodes = 0 }: WorkloadSummary,
  findings: readonly Finding[],
  { known, examined }: Round,
  clients: Clients,
): Promise<AdvisoryEvidence> {
  const earlier = findings.filter(({ kind }) => kind === "advisory");
  const nothing = { causes: [], unsettled: [], gaps: [], lacksBuilds: false };
  if (known === undefined) return nothing;
  if (typeof known === "string")
    return { ...nothing, unsettled: earlier, gaps: [`the advisories cannot be read: ${printable(known, 500)}`] };

  const nodes = nodesFrom(await listValues(records.nodeInventory, clients, cluster), clients.now());
  const admitted = nodes.flatMap(({ placements }) => placements).filter(({ allowlists }) => allowlists.length > 0);
  const answers: Examined[] = [];
  for (const id of unique(admitted.flatMap(({ builds }) => builds))) {
    const answer = examined.get(id) ?? (await examine(id, known.advisories, clients));
    examined.set(id, answer);
    answers.push(answer);
  }
  const admitsAny = workloads.some(({ allowlists }) => allowlists.length > 0);
  return {
    causes: advisoryCauses(nodes, (id) => examined.get(id)?.advisories ?? []),
    unsettled: awaitedFindings(earlier, nodes, (id) => !examined.get(id)?.isWhole),
    gaps: [
      ...known.gaps,
      ...(admitsAny ? inventoryGaps(nodes, busyNodes, clients.now()) : []),
      ...advisoryGaps(answers),
    ],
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
