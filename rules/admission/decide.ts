import type { Allowlist } from "../allowlist/compiled.ts";
import { beforeAnyExpiry, expiryNotice } from "../allowlist/expiry.ts";
import { collect } from "../collections/lists.ts";
import { type Need, needsOf } from "../constraints/profiles.ts";
import type { AllowlistIndex, Policy } from "../matching/allowlist-index.ts";
import { differences, invalidatedPrefix, matches } from "../matching/match.ts";
import { podWithout, type SidecarSplit, splitSidecars } from "../matching/sidecars.ts";
import { compareText, unique } from "../text/order.ts";
import { unplacedWarning, type Warning } from "../text/warnings.ts";
import { requestedAllowlist, type Workload } from "../workload/workload.ts";

export type Decision = Admission | Denial;

export interface Admission {
  allowed: true;
  needs: Need[];
  /** Absent for a workload that needs none. */
  allowlist?: Allowlist;
  /** The sidecar allowlists that it needs beside that one. */
  sidecars?: Allowlist[];
}

export interface Denial {
  allowed: false;
  /** Of `judged`. */
  needs: Need[];
  /** The workload, without the sidecars that are covered. */
  judged: Workload;
  /** A line for each revoked image. No allowlist is tried for such a workload. */
  revoked?: string[];
  /** The allowlist that the pod's label names. */
  requested?: string;
  /** That allowlist, if it is installed. Without the label, the one with the fewest differences. */
  closest?: { allowlist: Allowlist; differences: string[] };
}

/** The one decision that `check` and the webhook share. */
export function decide(workload: Workload, policy: Policy, now: number): Decision {
  const needs = needsOf(workload, policy.profile);
  if (needs.length === 0) return { allowed: true, needs };
  const revoked = policy.allowlists.revokedImagesIn(workload, now);
  if (revoked.length > 0) return { allowed: false, needs, judged: workload, revoked };

  const allowlist = firstMatch(workload, needs, policy, now);
  if (allowlist) return { allowed: true, needs, allowlist };
  if (!policy.allowlists.hasSidecars) return denialOf(workload, needs, policy, now);
  return decideApart(splitSidecars(workload, policy, now), needs, policy, now);
}

/** Every way to admit a workload that `decide` admits. Its requester may hold one allowlist and not another. */
export function admissionsOf(workload: Workload, policy: Policy, now: number): Admission[] {
  const needs = needsOf(workload, policy.profile);
  const whole = allMatches(workload, needs, policy, now).map(
    (allowlist): Admission => ({ allowed: true, needs, allowlist }),
  );
  if (!policy.allowlists.hasSidecars) return whole;
  return [...whole, ...admissionsApart(splitSidecars(workload, policy, now), needs, policy, now)];
}

function admissionsApart({ sidecars, rest }: SidecarSplit, needs: Need[], policy: Policy, now: number): Admission[] {
  const restNeeds = needsOf(rest, policy.profile);
  if (restNeeds.length === 0) {
    const [allowlist, ...others] = unique(
      sidecars.flatMap(({ allowlist, needs }) => (needs.length > 0 ? allowlist : [])),
    );
    return [{ allowed: true, needs, allowlist, sidecars: others }];
  }
  const used = unique(sidecars.map(({ allowlist }) => allowlist));
  const own = used.length > 0 ? allMatches(rest, restNeeds, policy, now) : [];
  return own.map((allowlist) => ({ allowed: true, needs, allowlist, sidecars: used }));
}

function decideApart(split: SidecarSplit, needs: Need[], policy: Policy, now: number): Decision {
  const [admission] = admissionsApart(split, needs, policy, now);
  if (admission) return admission;
  const { misfits, rest } = split;
  const restNeeds = needsOf(rest, policy.profile);
  const denial = denialOf(rest, restNeeds, policy, now);
  if (misfits.length === 0) return denial;
  const containers = misfits.map(({ container }) => container);
  const plain = podWithout(rest, containers);
  const plainNeeds = needsOf(plain, policy.profile);
  const misfitsAreToBlame = plainNeeds.length === 0 || firstMatch(plain, plainNeeds, policy, now);
  const inFault = misfits.filter(({ needs }) => plainNeeds.length > 0 || needs.length > 0);
  return misfitsAreToBlame
    ? { ...denial, requested: undefined, closest: nearestOf(inFault.length > 0 ? inFault : misfits) }
    : denial;
}

function firstMatch(workload: Workload, needs: Need[], { allowlists }: Policy, now: number): Allowlist | undefined {
  for (const allowlist of onlyRequested(workload, allowlists) ?? allowlists.candidates(workload, needs))
    if (matches({ workload, needs, allowlist }, now)) return allowlist;
  return undefined;
}

function allMatches(workload: Workload, needs: Need[], { allowlists }: Policy, now: number): Allowlist[] {
  return collect(onlyRequested(workload, allowlists) ?? allowlists.candidates(workload, needs), (allowlist) =>
    matches({ workload, needs, allowlist }, now) ? allowlist : undefined,
  );
}

function denialOf(workload: Workload, needs: Need[], { allowlists }: Policy, now: number): Denial {
  // A version that is held for other workloads is not the one to extend.
  const compared = (onlyRequested(workload, allowlists) ?? allowlists.related(workload))
    .filter((it) => allowlists.get(it.name) === it)
    .map((allowlist) => ({ allowlist, differences: differences({ workload, needs, allowlist }, now) }));
  return {
    allowed: false,
    needs,
    judged: workload,
    requested: requestedAllowlist(workload),
    closest: nearestOf(compared),
  };
}

function onlyRequested(workload: Workload, allowlists: AllowlistIndex): readonly Allowlist[] | undefined {
  const requested = requestedAllowlist(workload);
  return requested === undefined ? undefined : allowlists.named(requested);
}

function nearestOf(compared: NonNullable<Denial["closest"]>[]): Denial["closest"] {
  return compared.toSorted(
    (a, b) => distance(a.differences) - distance(b.differences) || compareText(a.allowlist.name, b.allowlist.name),
  )[0];
}

/** A container without an entry is one line, but a long way off. An invalidation is no difference of shape at all. */
function distance(differences: string[]): number {
  const weight = (line: string) =>
    line.includes("]: has no entry") ? 1000 : line.startsWith(invalidatedPrefix) ? 0.5 : 1;
  return differences.reduce((total, line) => total + weight(line), 0);
}

/** Whether it is refused for a revocation or an expiry, and not for want of an allowlist. */
export function isInvalidated(workload: Workload, policy: Policy, now: number): boolean {
  const decision = decide(workload, policy, now);
  return !decision.allowed && (decision.revoked !== undefined || decide(workload, policy, beforeAnyExpiry).allowed);
}

/** The allowlist that has holders, unless sidecars' allowlists cover all that the workload needs. */
export function ownAllowlistOf({ allowlist }: Admission): Allowlist | undefined {
  return allowlist?.terms.sidecar ? undefined : allowlist;
}

/** Every allowlist that an admission rests on. */
export function allowlistsUsed({ allowlist, sidecars = [] }: Admission): Allowlist[] {
  return allowlist ? [allowlist, ...sidecars] : [];
}

export function expiryWarnings(admission: Admission, now: number): Warning[] {
  return collect(allowlistsUsed(admission), ({ name, terms }) => {
    const notice = terms.invalidation?.why ?? expiryNotice(terms, now);
    return notice ? unplacedWarning(`allowlist ${name} ${notice}`, notice) : undefined;
  });
}
