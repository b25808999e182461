import { annotation } from "../../schemas/markers.ts";
import type { Allowlist } from "../allowlist/compiled.ts";
import type { Need } from "../constraints/profiles.ts";
import { needsOf } from "../constraints/profiles.ts";
import { requestedAllowlist } from "../matching/containers.ts";
import { matches } from "../matching/match.ts";
import { abridged } from "../text/printable.ts";
import type { Workload } from "../workload/workload.ts";
import { describeWorkload } from "../workload/workload.ts";
import type { Policy } from "./decide.ts";

/** A running pod that needs an allowlist, and those that it has. */
export interface Standing {
  workload: Workload;
  needs: Need[];
  /** All that match it, whatever its label says. Anyone who can edit the pod can change that. */
  matches: Allowlist[];
  /** The one that its label names, or else the first by name. */
  allowlist: Allowlist | undefined;
}

/** Nothing, for a pod that needs no allowlist. */
export function standingOf(workload: Workload, { profile, allowlists }: Policy, now: number): Standing | undefined {
  const needs = needsOf(workload, profile);
  if (needs.length === 0) return undefined;
  const unlabelled = { ...workload, labels: {} };
  const found = allowlists
    .candidates(workload)
    .filter((allowlist) => matches({ workload: unlabelled, needs, allowlist }, now));
  const requested = requestedAllowlist(workload);
  return { workload, needs, matches: found, allowlist: found.find(({ name }) => name === requested) ?? found[0] };
}

/** Why no one may connect to the pod, if that is so. It needs a match, and every match must permit it. */
export function connectionObjection({ workload, matches }: Standing, action: string): string[] | undefined {
  const refused = `${action} is refused for ${describeWorkload(workload)}`;
  if (matches.length === 0) {
    return [
      `[denied by no-connect] ${refused}: it needs an allowlist, and none matches it now. Its logs can still be read.`,
    ];
  }
  const closed = matches.filter(({ terms }) => terms.noConnect).map(({ name }) => name);
  if (closed.length === 0) return undefined;
  return [
    `[denied by no-connect] ${refused}: it matches ${abridged(closed, 5).join(", ")}. Its logs can still be read.`,
    `To permit connections, upload each of those with the annotation ${annotation.noConnect}: "false".`,
  ];
}
