import type { Mode, ProfileName } from "../../schemas/profiles.ts";
import type { DecisionRecord, Grant, Shape } from "../../schemas/reports.ts";
import { isoTime } from "../../schemas/time.ts";
import type { Allowlist } from "../allowlist/compiled.ts";
import type { Need } from "../constraints/profiles.ts";
import { requesterDifference } from "../holders/explain.ts";
import { withdrawn } from "../matching/match.ts";
import { unique } from "../text/order.ts";
import { abridged, printable } from "../text/printable.ts";
import type { Redactor } from "../text/redaction.ts";
import { fromContainers, serviceAccountOf, type Workload } from "../workload/workload.ts";
import { type Attempt, allowlistsReached, type Standing } from "./connect.ts";
import { type Admission, allowlistsUsed, type Denial } from "./decide.ts";
import { shapeOf } from "./shape.ts";

export interface Circumstances {
  user: string | undefined;
  mode: Mode;
  now: number;
  redactor: Redactor;
}

const mostImages = 50;

type Named = Pick<Workload, "kind" | "namespace" | "name">;

/** What all records have. Every field is bounded, since a review comes before a name is validated. */
function reviewOf(
  { kind, namespace = "default", name }: Named,
  needs: Need[],
  { user, mode, now, redactor }: Circumstances,
) {
  return {
    time: isoTime(now),
    workload: { kind, namespace: printable(namespace), name: printable(redactor.name(name), 253) },
    user: user && printable(user, 400),
    mode,
    needs: needs.map(({ exemption }) => exemption),
  };
}

export function admittedRecordOf(
  workload: Workload,
  admission: Admission,
  circumstances: Circumstances,
): DecisionRecord {
  const [allowlist, grants] = [admission.allowlist?.name ?? "", grantsOf(allowlistsUsed(admission))];
  return Object.assign(reviewOf(workload, admission.needs, circumstances), {
    outcome: "admitted",
    allowlist,
    grants,
    serviceAccount: printable(serviceAccountOf(workload), 253),
    images: unique(fromContainers(workload.spec, ({ image }) => [printable(image, 600)])).slice(0, mostImages),
  } as const);
}

/** A denial that blocks nothing also says what the workload is like, so that an allowlist can be made for it. */
export function deniedRecordOf(
  workload: Workload,
  denial: Denial,
  { profile, owner }: { profile: ProfileName; owner: Shape["owner"] },
  circumstances: Circumstances,
): DecisionRecord {
  const { mode, redactor } = circumstances;
  const { closest, requested, revoked, judged } = denial;
  const differences = revoked ?? closest?.differences ?? [];
  // What was withdrawn must not come back as a generated allowlist.
  const isWithdrawn = revoked ?? closest?.differences.every((it) => it.startsWith(withdrawn));
  const head = owner && { kind: printable(owner.kind), name: printable(redactor.name(owner.name), 253) };
  return {
    outcome: "denied",
    closest: closest?.allowlist.name ?? (requested && printable(requested)),
    differences: abridged(differences, 10).map((difference) => printable(redactor.name(difference), 500)),
    shape: mode === "enforce" || isWithdrawn ? undefined : shapeOf(judged, profile, head),
    ...reviewOf(workload, denial.needs, circumstances),
  };
}

/** A refusal of something that would affect a workload. It has no shape, since no new allowlist would mend it. */
export function nonHolderRecordOf(
  { workload, needs, matches, summary }: { workload: Named; needs: Need[]; matches: Allowlist[]; summary: string },
  circumstances: Circumstances,
): DecisionRecord {
  const { user = "", redactor } = circumstances;
  return {
    outcome: "denied",
    closest: matches[0]?.name,
    differences: [requesterDifference(user, matches[0]), summary].map((it) => printable(redactor.name(it), 500)),
    ...reviewOf(workload, needs, circumstances),
  };
}

export function staticRecordOf(workload: Workload, needs: Need[], circumstances: Circumstances): DecisionRecord {
  return { outcome: "static", ...reviewOf(workload, needs, circumstances) };
}

export function connectionRecordOf(
  standing: Standing,
  attempt: Attempt,
  permitted: boolean,
  circumstances: Circumstances,
): DecisionRecord {
  const grants = grantsOf(allowlistsReached(standing, attempt));
  const allowlists = grants.map(({ allowlist }) => allowlist);
  return {
    outcome: "connection",
    action: attempt.action,
    permitted,
    allowlists,
    grants,
    ...reviewOf(standing.workload, standing.needs, circumstances),
  };
}

export function breakGlassRecordOf(
  workload: Named,
  needs: Need[],
  use: { group: string; action: string },
  circumstances: Circumstances,
): DecisionRecord {
  return { outcome: "break-glass", ...use, ...reviewOf(workload, needs, circumstances) };
}

function grantsOf(allowlists: Allowlist[]): Grant[] {
  return allowlists.slice(0, 10).map(({ name, terms }) => ({ allowlist: name, ...terms.origin }));
}

/** The same facts for the API server's audit log. Where several allowlists had a say, each value is a list. */
export function auditAnnotationsOf(record: DecisionRecord): Record<string, string> {
  const annotations: Record<string, string> = { requester: record.user ?? "", mode: record.mode };
  if (record.outcome === "static") annotations.static = "true";
  if (record.outcome === "break-glass") annotations["break-glass"] = record.group;
  if (!("grants" in record) || record.grants.length === 0) return annotations;
  const list = (field: keyof Grant) => record.grants.map((grant) => grant[field] ?? "none").join(",");
  annotations.allowlist = list("allowlist");
  annotations.sha256 = list("sha256");
  annotations["bucket-version"] = list("bucketVersion");
  annotations.signer = list("signedBy");
  return annotations;
}
