import { annotation } from "../../schemas/kubernetes/markers.ts";
import type { Allowlist } from "../allowlist/compiled.ts";
import { beforeAnyExpiry } from "../allowlist/expiry.ts";
import { collect } from "../collections/lists.ts";
import { type Need, needsOf } from "../constraints/profiles.ts";
import type { Policy } from "../matching/allowlist-index.ts";
import { matches } from "../matching/match.ts";
import { podWithout, type Sidecar, splitSidecars } from "../matching/sidecars.ts";
import { unique } from "../text/order.ts";
import { truncateList } from "../text/printable.ts";
import { describeWorkload, fromContainers, type Workload } from "../workload/workload.ts";
import { decide } from "./decide.ts";

/** A running pod that needs an allowlist, and those that it has. */
interface Coverage {
  workload: Workload;
  needs: Need[];
  /** All that match it, whatever its label says. Anyone who can edit the pod can change that. */
  matches: Allowlist[];
  /** Whether it needs an allowlist for more than its sidecars. */
  needsItsOwn: boolean;
  /** All that fit a container, or the name of an allowlist would decide whether it has a say. */
  sidecars: Sidecar[];
}

/** What someone asks of a pod. */
export interface ConnectionAttempt {
  action: string;
  /** The containers whose processes it reaches. */
  containers: string[];
}

/** Nothing, for a pod that needs no allowlist. */
export function coverageOf(workload: Workload, policy: Policy, now: number): Coverage | undefined {
  const { profile, allowlists } = policy;
  const needs = needsOf(workload, profile);
  if (needs.length === 0) return undefined;
  if (allowlists.revokedImagesIn(workload, now).length > 0)
    return { workload, needs, matches: [], needsItsOwn: true, sidecars: [] };
  const matchesOf = (pod: Workload, needs: Need[]) =>
    collect(allowlists.candidates(pod, needs), (allowlist) =>
      matches({ workload: { ...pod, labels: {} }, needs, allowlist }, now) ? allowlist : undefined,
    );
  const { fits: sidecars, rest } = splitSidecars(workload, policy, now);
  const restNeeds = needsOf(rest, profile);
  const found = restNeeds.length > 0 ? matchesOf(rest, restNeeds) : matchesOf(workload, needs);
  return { workload, needs, matches: found, needsItsOwn: restNeeds.length > 0, sidecars };
}

/** Whether it needs an allowlist for more than its sidecars, even if theirs have ended or moved on to another version. */
export function needsItsOwn(workload: Workload, policy: Policy): boolean {
  const { profile, allowlists } = policy;
  if (!allowlists.hasSidecars) return needsOf(workload, profile).length > 0;
  const { rest } = splitSidecars(workload, policy, beforeAnyExpiry);
  if (needsOf(rest, profile).length === 0) return false;
  const outdated = fromContainers(rest.spec, (container) =>
    allowlists.sidecarsFor(container).some(({ keys }) => keys.containerNames.includes(container.name))
      ? [container]
      : [],
  );
  return needsOf(podWithout(rest, outdated), profile).length > 0 || decide(workload, policy, beforeAnyExpiry).allowed;
}

/** The allowlists that have a say in an attempt. A sidecar's has one only over its own container. */
export function allowlistsReached({ workload, matches, sidecars }: Coverage, attempt: ConnectionAttempt): Allowlist[] {
  const containers = attempt.containers.map((name) => targetOf(name, workload));
  const reached = sidecars.filter(({ container, needs }) => needs.length > 0 && containers.includes(container.name));
  return unique([...matches, ...reached.map(({ allowlist }) => allowlist)]);
}

/** An ephemeral container shares the processes of its target, so to enter it is to enter that. */
function targetOf(container: string, { spec }: Workload): string {
  return spec.ephemeralContainers?.find(({ name }) => name === container)?.targetContainerName || container;
}

/** Why no one may connect to the pod, if that is so. It needs a match, and every match must permit it. */
export function explainNoConnect(coverage: Coverage, attempt: ConnectionAttempt): string[] | undefined {
  const refused = `[denied by no-connect] ${attempt.action} is refused for ${describeWorkload(coverage.workload)}`;
  if (coverage.needsItsOwn && coverage.matches.length === 0)
    return [`${refused}: it needs an allowlist, and none matches it now. Its logs can still be read.`];
  const closed = allowlistsReached(coverage, attempt)
    .filter(({ terms }) => terms.noConnect)
    .map(({ name }) => name);
  if (closed.length === 0) return undefined;
  return [
    `${refused}: it matches ${truncateList(closed, 5).join(", ")}. Its logs can still be read.`,
    `To permit connections, upload each of those with the annotation ${annotation.noConnect}: "false".`,
  ];
}
