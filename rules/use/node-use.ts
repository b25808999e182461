import type { ForeignRun, NodeUse, UseReport } from "../../schemas/records/use.ts";
import { unitMs } from "../../schemas/time.ts";

const endedMemoryMs = unitMs.h;
const maxForeignOnNode = 200;

/** A node's record after one more report. An earlier report, or a part of one, can only add foreign programs to it. */
export function nextNodeUse(report: UseReport, heardAt: number, stored: NodeUse | undefined): NodeUse {
  const isLatest = !stored || (report.live !== undefined && heardAt >= stored.heardAt);
  const base = isLatest ? { ...report, heardAt } : stored;
  const reported = report.runs.flatMap(({ id, workload, container, allowlists, programs }) =>
    programs.map((it): ForeignRun => ({ id, workload, container, allowlists, ...it })),
  );
  const known = new Map([...reported, ...(stored?.foreign ?? [])].map((it) => [`${it.id} ${it.path}`, it]));
  const foreign = [...known.values()]
    .map((it) => ({ ...it, endedAt: base.live?.includes(it.id) ? undefined : (it.endedAt ?? heardAt) }))
    .filter(({ endedAt = heardAt }) => heardAt < endedAt + endedMemoryMs);
  return { ...base, foreign: foreign.slice(0, maxForeignOnNode) };
}
