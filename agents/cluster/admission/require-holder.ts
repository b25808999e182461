import { nonHolderRecordOf } from "../../../rules/admission/record.ts";
import type { Allowlist } from "../../../rules/allowlist/compiled.ts";
import type { Need } from "../../../rules/constraints/profiles.ts";
import { explainNonHolder } from "../../../rules/holders/explain.ts";
import { holdsAny } from "../../../rules/holders/holders.ts";
import type { Workload } from "../../../rules/workload/workload.ts";
import type { AdmissionResponse } from "../../../schemas/admission-review.ts";
import { breakGlass } from "./break-glass.ts";
import { allow, violation } from "./responses.ts";
import { actionOf } from "./review-connection.ts";
import { circumstancesOf, type Review, record } from "./sources.ts";

/** A workload that a request would affect. */
export interface Affected {
  workload: Pick<Workload, "kind" | "namespace" | "name">;
  needs: Need[];
  /** To hold one is enough. */
  matches: Allowlist[];
  /** What needs a holder, as a sentence. */
  summary: string;
}

/** Lets a request through if its requester is a holder for each workload. */
export async function requireHolder(affected: Affected[], review: Review): Promise<AdmissionResponse> {
  const { request, sources, mode } = review;
  const held = await Promise.all(affected.map(({ matches }) => holdsAny(matches, request.userInfo, sources.mayUse)));
  const refused = affected[held.indexOf(false)];
  if (!refused) return allow;
  const { workload, needs, matches, summary } = refused;
  const lines = explainNonHolder(summary, request.userInfo?.username ?? "", matches[0]);
  return (
    breakGlass({ workload, needs, action: actionOf(request), lines }, review) ??
    violation(mode, lines, record(nonHolderRecordOf(refused, circumstancesOf(review)), review))
  );
}
