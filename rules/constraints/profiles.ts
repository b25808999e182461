import type { ProfileName } from "../../schemas/profiles.ts";
import type { Container, PodSpec } from "../../schemas/workload.ts";
import { compareText } from "../text/order.ts";
import { capabilities } from "./capabilities.ts";
import type { Breach, Constraint } from "./constraint.ts";
import { sharedHostNamespaces } from "./host-namespaces.ts";
import { hostPath } from "./host-path.ts";
import { hostPort } from "./host-port.ts";
import { hostProcess } from "./host-process.ts";
import { privilege } from "./privilege.ts";
import { procMount } from "./proc-mount.ts";
import { sysctls } from "./sysctls.ts";
import { unusualVolumeTypes } from "./volume-types.ts";

const profiles: Record<ProfileName, readonly Constraint[]> = {
  autopilot: [
    privilege,
    sharedHostNamespaces,
    hostPath,
    capabilities,
    hostPort,
    hostProcess,
    procMount,
    sysctls,
    unusualVolumeTypes,
  ],
};

/** Every constraint of any profile, by its exemption. */
export const constraints: ReadonlyMap<string, Constraint> = new Map(
  Object.values(profiles).flatMap((profile) =>
    profile.map((constraint) => [constraint.exemption, constraint] as const),
  ),
);

/** GKE's exemptions from its resource and scheduling rules, which no profile has. */
export const inertExemptions = ["autogke-pod-limit-constraints", "autogke-node-affinity-selector-limitation"];

/** An exemption that a pod needs, and why. */
export interface Need {
  exemption: string;
  breaches: Breach[];
  /** The containers in the breaches, where the constraint is limited by container. */
  containers?: ReadonlySet<Container | undefined>;
}

/** Sorted by exemption. */
export function needsOf(spec: PodSpec, profile: ProfileName): Need[] {
  return profiles[profile]
    .flatMap(({ exemption, limitedBy, breaches: find }) => {
      const breaches = find(spec);
      if (breaches.length === 0) return [];
      const containers = limitedBy === "container" ? new Set(breaches.map(({ container }) => container)) : undefined;
      return { exemption, breaches, containers };
    })
    .sort((a, b) => compareText(a.exemption, b.exemption));
}
