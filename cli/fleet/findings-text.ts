import { append } from "../../rules/collections/lists.ts";
import { printable, truncateList } from "../../rules/text/printable.ts";
import { describeWorkload } from "../../rules/workload/workload.ts";
import type { FleetStatus } from "../../schemas/output/status.ts";
import type { Finding } from "../../schemas/records/findings.ts";
import { toTheSecond } from "../../schemas/time.ts";
import { table } from "../output/table.ts";

const maxShown = 100;

/** A section for each that has anything to say. */
export function describeFindings({ findings, findingsApart, findingGaps }: FleetStatus): string[][] {
  const gaps = new Map<string, string[]>();
  for (const { cluster, why } of findingGaps) append(gaps, why, cluster);
  return [
    tableOf("FINDING", findings, ({ kind }) => kind),
    tableOf("LISTED APART", findingsApart, ({ apart }) => (apart === "static" ? "static pod" : "only audited")),
    [...gaps].map(
      ([why, clusters]) =>
        `Findings may be missing for ${truncateList(clusters, 5).join(", ")}: ${printable(why, 600)}`,
    ),
  ];
}

function tableOf(heading: string, findings: Finding[], labelOf: (finding: Finding) => string): string[] {
  if (findings.length === 0) return [];
  const rows = findings.slice(0, maxShown).map((it) => ({
    cells: [labelOf(it), it.cluster, describeWorkload(it.workload), it.container ?? "-", toTheSecond(it.raisedAt)],
    notes: it.apart ? [it.message] : [it.message, it.remedy],
  }));
  const rest = findings.length > maxShown ? [`and ${findings.length - maxShown} more, which -o json lists`] : [];
  return [...table([heading, "CLUSTER", "WORKLOAD", "CONTAINER", "SINCE"], rows), ...rest];
}
