import type { Mode } from "../../schemas/profiles.ts";
import type { DecisionRecord } from "../../schemas/reports.ts";
import { abridged, printable } from "../text/printable.ts";
import { namespaceOf, type Workload } from "../workload/workload.ts";
import type { Decision } from "./decide.ts";

export interface Circumstances {
  user: string | undefined;
  mode: Mode;
  now: number;
}

/** A decision as it leaves the cluster. Every field is bounded, since a review comes before a name is validated. */
export function recordOf(workload: Workload, decision: Decision, { user, mode, now }: Circumstances): DecisionRecord {
  const review = {
    time: new Date(now).toISOString(),
    workload: { kind: workload.kind, namespace: printable(namespaceOf(workload)), name: printable(workload.name, 253) },
    user: user && printable(user, 400),
    mode,
    needs: decision.needs.map(({ exemption }) => exemption),
  };
  if (decision.allowed) return { ...review, outcome: "admitted", allowlist: decision.allowlist?.name ?? "" };
  const { closest, requested } = decision;
  return {
    ...review,
    outcome: "denied",
    closest: closest?.allowlist.name ?? (requested && printable(requested)),
    differences: abridged(closest?.differences ?? [], 10).map((difference) => printable(difference, 500)),
  };
}
