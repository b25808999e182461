import type { Enforcement } from "../../schemas/config/agent-config.ts";
import { HallpassError } from "../../schemas/errors.ts";
import type { AdmissionRequest } from "../../schemas/kubernetes/admission-review.ts";
import type { AddonPreset } from "../../schemas/kubernetes/profiles.ts";
import type { Owner } from "../../schemas/kubernetes/workload.ts";
import { workloadKindOf } from "../workload/read.ts";

export const addonNamespace = "kube-system";

interface AddonManager {
  users: readonly string[];
  /** Only for objects of these names. */
  names?: readonly string[];
}

const presets: Record<AddonPreset, AddonManager> = {
  // People use kubeadm's credentials too.
  kubeadm: { users: ["kubernetes-admin", "kubernetes-super-admin"], names: ["kube-proxy", "coredns"] },
  eks: { users: ["eks:addon-manager", "eks:cluster-bootstrap"] },
  aks: { users: ["aksService"] },
};

/** A mode that is set for `kube-system` applies to everyone. */
export function hasAddons({ namespaces }: Enforcement, namespace: string | undefined): boolean {
  return namespace === addonNamespace && namespaces[addonNamespace]?.mode === undefined;
}

export function addonManagers({ addons }: Enforcement): AddonManager[] {
  return [{ users: ["system:addon-manager", ...addons.users] }, ...addons.presets.map((name) => presets[name])];
}

export function isFromAddonManager(
  enforcement: Enforcement,
  { namespace, name = "", userInfo }: Pick<AdmissionRequest, "namespace" | "name" | "userInfo">,
): boolean {
  return (
    hasAddons(enforcement, namespace) &&
    addonManagers(enforcement).some(
      ({ users, names }) => users.includes(userInfo?.username ?? "") && (names?.includes(name) ?? true),
    )
  );
}

/** These name what they make after themselves, with one suffix. */
export const parentKinds: Readonly<Record<string, string>> = { ReplicaSet: "Deployment", Job: "CronJob" };

export function workloadKey({ kind, name }: { kind: string; name: string }): string {
  return `${kind}/${name}`;
}

/** `enforced` has the controllers that people sent. Any other came from an add-on manager, or before Hallpass. */
export function isAddonOwner(owner: Owner | undefined, enforced: readonly string[]): boolean {
  if (!owner || !workloadKindOf(owner)) return false;
  const parent = { kind: parentKinds[owner.kind] ?? "", name: owner.name.replace(/-[^-]*$/, "") };
  return ![owner, parent].some((it) => enforced.includes(workloadKey(it)));
}

/** With the longest names, so many still fit in one CEL expression. */
export const maxEnforced = 300;

/** The newest may have been admitted and not yet stored. */
const maxInFlight = 50;

/** Adds a workload to the list, oldest first. A full one loses what has been deleted, or else its oldest Job. */
export function withEnforced(
  list: readonly string[],
  key: string,
  exists: (key: string) => boolean,
): readonly string[] {
  if (list.includes(key)) return list;
  if (list.length < maxEnforced) return [...list, key];
  const live = list.filter((it, at) => at >= list.length - maxInFlight || exists(it));
  if (live.length < maxEnforced) return [...live, key];
  const oldestJob = live.find((it) => it.startsWith("Job/"));
  if (oldestJob) return [...live.filter((it) => it !== oldestJob), key];
  throw new HallpassError(
    "invalid",
    `${addonNamespace} has reached the limit of ${maxEnforced} privileged workloads. Use another namespace.`,
  );
}
