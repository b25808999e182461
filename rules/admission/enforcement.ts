import type { Enforcement } from "../../schemas/agent-config.ts";
import type { Mode, ProfileName } from "../../schemas/profiles.ts";

export interface Rigour {
  profile: ProfileName;
  mode: Mode;
}

/** The namespaces that have settings of their own. `kube-system` is only audited, unless it is given a mode. */
export function namespaceOverrides({ profile, mode, namespaces }: Enforcement): Map<string, Rigour> {
  return new Map(
    Object.entries({ "kube-system": {}, ...namespaces }).map(([name, own]: [string, Partial<Rigour>]) => [
      name,
      { profile: own.profile ?? profile, mode: own.mode ?? (name === "kube-system" ? "audit" : mode) },
    ]),
  );
}

export function rigourByNamespace(enforcement: Enforcement): (namespace: string) => Rigour {
  const overrides = namespaceOverrides(enforcement);
  return (namespace) => overrides.get(namespace) ?? enforcement;
}
