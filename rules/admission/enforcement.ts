import type { Enforcement } from "../../schemas/config/agent-config.ts";
import type { Mode, ProfileName } from "../../schemas/kubernetes/profiles.ts";
import type { Owner } from "../../schemas/kubernetes/workload.ts";
import { hasAddons, isAddonOwner } from "./addons.ts";

export interface EnforcementLevel {
  profile: ProfileName;
  mode: Mode;
}

/** The namespaces that have settings of their own. */
export function namespaceOverrides({ profile, mode, namespaces }: Enforcement): Map<string, EnforcementLevel> {
  return new Map(
    Object.entries(namespaces).map(([name, own]) => [
      name,
      { profile: own.profile ?? profile, mode: own.mode ?? mode },
    ]),
  );
}

export function enforcementLevelByNamespace(enforcement: Enforcement): (namespace: string) => EnforcementLevel {
  const overrides = namespaceOverrides(enforcement);
  return (namespace) => overrides.get(namespace) ?? enforcement;
}

/** The mode of a running pod: its namespace's, or `audit` for an add-on's. */
export function modeByOwner(
  enforcement: Enforcement,
  enforced: () => readonly string[],
): (namespace: string, owner: Owner | undefined) => Mode {
  const levelOf = enforcementLevelByNamespace(enforcement);
  return (namespace, owner) =>
    hasAddons(enforcement, namespace) && isAddonOwner(owner, enforced()) ? "audit" : levelOf(namespace).mode;
}
