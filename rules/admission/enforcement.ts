import type { Enforcement } from "../../schemas/agent-config.ts";
import type { Mode, ProfileName } from "../../schemas/profiles.ts";
import type { Owner } from "../../schemas/workload.ts";
import { hasAddons, isAddonOwner } from "./addons.ts";

export interface Rigour {
  profile: ProfileName;
  mode: Mode;
}

/** The namespaces that have settings of their own. */
export function namespaceOverrides({ profile, mode, namespaces }: Enforcement): Map<string, Rigour> {
  return new Map(
    Object.entries(namespaces).map(([name, own]) => [
      name,
      { profile: own.profile ?? profile, mode: own.mode ?? mode },
    ]),
  );
}

export function rigourByNamespace(enforcement: Enforcement): (namespace: string) => Rigour {
  const overrides = namespaceOverrides(enforcement);
  return (namespace) => overrides.get(namespace) ?? enforcement;
}

/** The mode of a running pod: its namespace's, or `audit` for an add-on's. */
export function modeByOwner(
  enforcement: Enforcement,
  enforced: () => readonly string[],
): (namespace: string, owner: Owner | undefined) => Mode {
  const rigourOf = rigourByNamespace(enforcement);
  return (namespace, owner) =>
    hasAddons(enforcement, namespace) && isAddonOwner(owner, enforced()) ? "audit" : rigourOf(namespace).mode;
}
