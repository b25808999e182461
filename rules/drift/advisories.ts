import type { AdvisoryMatch } from "../advisories/match.ts";
import type { NodeInventory } from "../inventory/nodes.ts";
import { type BuildAnswer, isOpen } from "../inventory/query.ts";
import { itemsIn } from "../inventory/workloads.ts";
import { pluralize, printable, truncateList } from "../text/printable.ts";
import type { Cause } from "./findings.ts";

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
export function advisoryGaps(nodes: readonly NodeInventory[], answers: readonly BuildAnswer[]): string[] {
  if (nodes.length === 0) return ["no node has reported its programs, so no advisory can be found"];
  const [open, partial] = [answers.filter(isOpen), nodes.filter(({ counters }) => counters.unreadable > 0)];
  return [
    open.length > 0
      ? `advisories are uncertain for ${pluralize(open.length, "admitted program")}, which hallpass inventory --advisories lists`
      : [],
    partial.length > 0 ? `some processes could not be read on ${pluralize(partial.length, "node")}` : [],
  ].flat();
}
