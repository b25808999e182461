import type { UserInfo } from "../../schemas/kubernetes/admission-review.ts";
import { gkeGroup } from "../../schemas/kubernetes/markers.ts";
import type { Container } from "../../schemas/kubernetes/workload.ts";
import type { Allowlist } from "../allowlist/compiled.ts";
import { hasLapsed } from "../allowlist/expiry.ts";
import type { Need } from "../constraints/profiles.ts";
import { parseImage } from "../images/reference.ts";
import type { AllowlistIndex } from "../matching/allowlist-index.ts";
import { boundDifferences } from "../matching/bounds.ts";
import { grantsPrivilegesOf } from "../matching/match.ts";
import { namespaceOf, serviceAccountOf, type Workload } from "../workload/workload.ts";

/** Whether RBAC lets someone use an allowlist, or without a name all of them. It throws if it cannot find out. */
export type MayUse = (user: UserInfo, allowlist: string | undefined) => Promise<boolean>;

/** It names no namespace, so that no Role can grant it. */
export function useOf(allowlist: string | undefined) {
  return { verb: "use", group: gkeGroup, resource: "workloadallowlists", name: allowlist };
}

/** One of the allowlists that the user holds. A yes for one makes up for a missing answer about another. */
export async function firstHeld(
  allowlists: readonly Allowlist[],
  user: UserInfo,
  mayUse: MayUse,
): Promise<Allowlist | undefined> {
  const named = allowlists.find(({ terms }) => terms.requesters?.includes(user));
  if (named) return named;
  const answers = await Promise.allSettled(allowlists.map(({ name }) => mayUse(user, name)));
  const held = allowlists[answers.findIndex((it) => it.status === "fulfilled" && it.value)];
  const failure = answers.find((it) => it.status === "rejected");
  if (!held && failure) throw failure.reason;
  return held;
}

/** What no allowlist matches is left to those who may use every allowlist. */
export async function holdsAny(allowlists: readonly Allowlist[], user: UserInfo, mayUse: MayUse): Promise<boolean> {
  return allowlists.length === 0 ? mayUse(user, undefined) : (await firstHeld(allowlists, user, mayUse)) !== undefined;
}

/**
 * The allowlists that were written for another version of a workload. An upgrade changes the allowlist first and the
 * configuration next, while the old pods still run.
 */
export function successorsOf(workload: Workload, needs: Need[], allowlists: AllowlistIndex, now: number): Allowlist[] {
  return allowlists.all.filter((allowlist) => {
    const { terms, keys } = allowlist;
    const namesakes = workload.spec.containers.filter(({ name }) => keys.containerNames.includes(name));
    if (namesakes.length === 0 || terms.sidecar || terms.invalidation || hasLapsed(terms, now)) return false;
    if (terms.bounds?.some((bound) => boundDifferences(workload, bound).length > 0)) return false;
    if (terms.namespaces)
      return (
        terms.namespaces.test(namespaceOf(workload)) &&
        (terms.serviceAccounts?.test(serviceAccountOf(workload)) ?? true)
      );
    // Nothing ties it to this namespace, so its holders must gain nothing that it does not grant.
    return namesakes.some((it) => hasRepositoryOf(it, allowlist)) && grantsPrivilegesOf({ workload, needs, allowlist });
  });
}

function hasRepositoryOf({ image }: Container, { containers }: Allowlist): boolean {
  const { canonical, repository } = parseImage(image);
  return containers.some(
    ({ image: { literal, pattern } }) => literal?.canonical === canonical || pattern?.test(repository),
  );
}

export function serviceAccountUser(workload: Workload): string {
  return `system:serviceaccount:${namespaceOf(workload)}:${serviceAccountOf(workload)}`;
}

/** The namespace and name of a user that is a service account. */
export function serviceAccountIn(username: string): { namespace: string; name: string } | undefined {
  const [, namespace, name] = /^system:serviceaccount:([^:]+):([^:]+)$/.exec(username) ?? [];
  return namespace && name ? { namespace, name } : undefined;
}
