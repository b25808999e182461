import type { Finding } from "../../schemas/records/findings.ts";
import type { WorkloadRef } from "../../schemas/records/workload-summary.ts";
import type { AdvisoryMatch } from "../advisories/match.ts";
import type { NodeInventory } from "../inventory/nodes.ts";
import { type BuildAnswer, isOpen } from "../inventory/query.ts";
import { itemsIn } from "../inventory/workloads.ts";
import { pluralize, printable, truncateList } from "../text/printable.ts";
import type { Cause } from "./findings.ts";
import { keyOfWorkload } from "./stored-summary.ts";

/** Only what is certain is a finding. */
export function advisoryCauses(
  nodes: readonly NodeInventory[],
  matchesOf: (build: string) => AdvisoryMatch[],
): Cause[] {
  return itemsIn(nodes, ({ allowlists }) => allowlists.length > 0).flatMap(
    ({ namespace, workload, container, allowlists, build }) =>
      matchesOf(build)
        .filter(({ status }) => status === "affected")
        .map((match) => ({
          kind: "advisory",
          key: `${match.id} ${match.module}`,
          workload: { namespace, ...workload },
          container,
          allowlists,
          message: describe(match),
          remedy: match.fixed ? `Rebuild it with ${printable(match.fixed)} or later.` : "No fixed version is known.",
        })),
  );
}

function describe({ id, module, version, summary, found, reason }: AdvisoryMatch): string {
  const evidence = reason ?? (found.length > 0 ? `in ${truncateList(found, 1).join(", ")}` : undefined);
  const fault = printable(`${module} ${version} has ${id}${summary ? `: ${summary}` : ""}`, 400);
  return evidence ? `${fault} (${printable(evidence)})` : fault;
}

/** What is not certain is never left to look clean. `answers` are for the programs of a cluster's admitted workloads. */
export function advisoryGaps(answers: readonly BuildAnswer[]): string[] {
  const open = answers.filter(isOpen).length;
  return open > 0
    ? [
        `advisories are uncertain for ${pluralize(open, "admitted program")}, which hallpass inventory --advisories lists`,
      ]
    : [];
}

/** The earlier findings in containers whose builds are on their way, as after a node agent's upgrade. Not to know of one is not its end. */
export function awaitedFindings(
  earlier: readonly Finding[],
  nodes: readonly NodeInventory[],
  isAwaited: (build: string) => boolean,
): Finding[] {
  const placeOf = (workload: WorkloadRef, container: string | null) => `${keyOfWorkload(workload)} ${container}`;
  const items = itemsIn(nodes, ({ allowlists }) => allowlists.length > 0).filter(({ build }) => isAwaited(build));
  const places = new Set(
    items.map(({ namespace, workload, container }) => placeOf({ namespace, ...workload }, container)),
  );
  return earlier.filter(({ workload, container }) => places.has(placeOf(workload, container)));
}
