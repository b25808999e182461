import type { ProfileName } from "../../schemas/profiles.ts";
import type { Allowlist } from "../allowlist/compiled.ts";
import { expiryNotice } from "../allowlist/expiry.ts";
import { type Need, needsOf } from "../constraints/profiles.ts";
import type { AllowlistIndex } from "../matching/allowlist-index.ts";
import { requestedAllowlist } from "../matching/containers.ts";
import { differences, matches } from "../matching/match.ts";
import { compareText } from "../text/order.ts";
import { hostNamespaces, type Workload } from "../workload/workload.ts";

export interface Policy {
  profile: ProfileName;
  allowlists: AllowlistIndex;
}

export type Decision = Admission | Denial;

export interface Admission {
  allowed: true;
  needs: Need[];
  /** Absent for a workload that needs none. */
  allowlist?: Allowlist;
}

export interface Denial {
  allowed: false;
  needs: Need[];
  /** The allowlist that the pod's label names. */
  requested?: string;
  /** That allowlist, if it is installed. Without the label, the one with the fewest differences. */
  closest?: { allowlist: Allowlist; differences: string[] };
}

/** The one decision that `check` and the webhook share. */
export function decide(workload: Workload, { profile, allowlists }: Policy, now: number): Decision {
  const needs = needsOf(workload, profile);
  if (needs.length === 0) return { allowed: true, needs };

  const requested = requestedAllowlist(workload);
  const only = requested === undefined ? undefined : [allowlists.get(requested) ?? []].flat();
  const allowlist = (only ?? allowlists.candidates(workload)).find((allowlist) =>
    matches({ workload, needs, allowlist }, now),
  );
  if (allowlist) return { allowed: true, needs, allowlist };

  const [closest] = (only ?? allowlists.related(workload))
    .map((allowlist) => ({ allowlist, differences: differences({ workload, needs, allowlist }, now) }))
    .sort(
      (a, b) => distance(a.differences) - distance(b.differences) || compareText(a.allowlist.name, b.allowlist.name),
    );
  return { allowed: false, needs, requested, closest };
}

/** A container without an entry is one line, but a long way off. */
function distance(differences: string[]): number {
  return differences.reduce((total, line) => total + (line.includes("]: has no entry") ? 1000 : 1), 0);
}

export function expiryWarnings({ allowlist }: Admission, now: number): string[] {
  const notice = allowlist && expiryNotice(allowlist.terms, now);
  return notice ? [`allowlist ${allowlist.name} ${notice}`] : [];
}

/** GKE wants the same host namespaces as the allowlist has, where Hallpass takes fewer. */
export function gkeWarnings(workload: Workload, { allowlist }: Admission): string[] {
  return hostNamespaces
    .filter((field) => allowlist?.document.matchingCriteria[field] && !workload.spec[field])
    .map((field) => `GKE would refuse this: allowlist ${allowlist?.name} has ${field}, and the pod does not`);
}
