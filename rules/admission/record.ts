import type { Mode } from "../../schemas/profiles.ts";
import type { DecisionRecord } from "../../schemas/reports.ts";
import { isoTime } from "../../schemas/time.ts";
import type { Need } from "../constraints/profiles.ts";
import { abridged, printable } from "../text/printable.ts";
import { namespaceOf, type Workload } from "../workload/workload.ts";
import type { Standing } from "./connect.ts";
import type { Decision } from "./decide.ts";

export interface Circumstances {
  user: string | undefined;
  mode: Mode;
  now: number;
}

/** What all records have. Every field is bounded, since a review comes before a name is validated. */
function reviewOf(workload: Workload, needs: Need[], { user, mode, now }: Circumstances) {
  return {
    time: isoTime(now),
    workload: { kind: workload.kind, namespace: printable(namespaceOf(workload)), name: printable(workload.name, 253) },
    user: user && printable(user, 400),
    mode,
    needs: needs.map(({ exemption }) => exemption),
  };
}

/** A decision as it leaves the cluster. */
export function recordOf(workload: Workload, decision: Decision, circumstances: Circumstances): DecisionRecord {
  const review = reviewOf(workload, decision.needs, circumstances);
  if (decision.allowed)
    return Object.assign(review, { outcome: "admitted", allowlist: decision.allowlist?.name ?? "" } as const);
  const { closest, requested } = decision;
  return {
    outcome: "denied",
    closest: closest?.allowlist.name ?? (requested && printable(requested)),
    differences: abridged(closest?.differences ?? [], 10).map((difference) => printable(difference, 500)),
    ...review,
  };
}

export function staticRecordOf(workload: Workload, needs: Need[], circumstances: Circumstances): DecisionRecord {
  return { outcome: "static", ...reviewOf(workload, needs, circumstances) };
}

export function connectionRecordOf(
  { workload, needs, matches }: Standing,
  attempt: { action: string; permitted: boolean },
  circumstances: Circumstances,
): DecisionRecord {
  const allowlists = matches.slice(0, 10).map(({ name }) => name);
  return { outcome: "connection", ...attempt, allowlists, ...reviewOf(workload, needs, circumstances) };
}
