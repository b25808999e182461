import type { ProfileName } from "../../schemas/kubernetes/profiles.ts";
import type { Container } from "../../schemas/kubernetes/workload.ts";
import { collect } from "../collections/lists.ts";
import { compareText, unique } from "../text/order.ts";
import type { Workload } from "../workload/workload.ts";
import { appArmor } from "./app-armor.ts";
import { beyondGke } from "./beyond-gke.ts";
import { baselineCapabilities, capabilities, restrictedCapabilities } from "./capabilities.ts";
import { cdiAnnotations } from "./cdi-annotations.ts";
import type { Constraint, Violation } from "./constraint.ts";
import { devices } from "./devices.ts";
import { sharedHostNamespaces } from "./host-namespaces.ts";
import { anyHostPath, hostPath } from "./host-path.ts";
import { hostPort } from "./host-port.ts";
import { hostProcess } from "./host-process.ts";
import { privilege } from "./privilege.ts";
import { privilegeEscalation } from "./privilege-escalation.ts";
import { probeHost } from "./probe-host.ts";
import { procMount, procMountOnHostUsers } from "./proc-mount.ts";
import { runAsNonRoot, runAsUser } from "./root-user.ts";
import { seccompNotOff, seccompOn } from "./seccomp.ts";
import { seLinux } from "./selinux.ts";
import { sysctls } from "./sysctls.ts";
import { restrictedVolumeTypes, unusualVolumeTypes } from "./volume-types.ts";

const everywhere = [privilege, sharedHostNamespaces, hostPort, hostProcess, sysctls, devices];
const podSecurity = [...everywhere, anyHostPath, appArmor, seLinux, probeHost];

/** The webhook's filter is made from this table too. Each profile is in the order of its exemptions. */
export const profiles: Record<ProfileName, readonly Constraint[]> = {
  standard: sorted([
    ...everywhere,
    procMount,
    unusualVolumeTypes,
    beyondGke(anyHostPath, hostPath),
    beyondGke(baselineCapabilities, capabilities),
    ...[appArmor, seLinux, probeHost, seccompNotOff, cdiAnnotations].map((constraint) => beyondGke(constraint)),
  ]),
  autopilot: sorted([...everywhere, hostPath, capabilities, procMount, unusualVolumeTypes]),
  baseline: sorted([...podSecurity, baselineCapabilities, procMountOnHostUsers, seccompNotOff]),
  restricted: sorted([
    ...podSecurity,
    restrictedCapabilities,
    procMount,
    seccompOn,
    restrictedVolumeTypes,
    privilegeEscalation,
    runAsNonRoot,
    runAsUser,
  ]),
};

/** Every constraint of any profile, by its exemption. */
export const constraints: ReadonlyMap<string, Constraint> = new Map(
  Object.values(profiles).flatMap((profile) =>
    profile.map((constraint) => [constraint.exemption, constraint] as const),
  ),
);

/** GKE's exemptions from its resource and scheduling rules, which no profile has. */
export const inertExemptions = ["autogke-pod-limit-constraints", "autogke-node-affinity-selector-limitation"];

export function isGkeExemption(name: string): boolean {
  return name.startsWith("autogke-") && (constraints.has(name) || inertExemptions.includes(name));
}

/** An exemption that a pod needs, and why. */
export interface Need {
  exemption: string;
  violations: Violation[];
  /** The containers in the violations, where the constraint is limited by container. */
  containers?: ReadonlySet<Container | undefined>;
}

/** Sorted by exemption. */
export function needsOf({ spec, annotations }: Workload, profile: ProfileName): Need[] {
  const needs: Need[] = [];
  for (const constraint of profiles[profile]) {
    const violations = constraint.violations(spec, annotations);
    if (violations.length === 0) continue;
    const containers =
      constraint.limitedBy === "container" ? new Set(violations.map(({ container }) => container)) : undefined;
    needs.push({ exemption: constraint.exemption, violations, containers });
  }
  return needs;
}

/** Those that GKE has too, which even an allowlist that is not exact must answer. */
export function askedOnGke(needs: readonly Need[]): Need[] {
  return needs.filter(({ violations }) => !violations[0]?.isBeyondGke);
}

/** Those that an allowlist must list. */
export function exemptionsFor(needs: readonly Need[]): string[] {
  return collect(needs, ({ exemption }) => (exemption === devices.exemption ? undefined : exemption));
}

/** The CDI devices that an allowlist must name. */
export function devicesFor(needs: readonly Need[]): string[] {
  return unique(
    needs.find(({ exemption }) => exemption === devices.exemption)?.violations.map(({ value }) => String(value)) ?? [],
  );
}

function sorted(profile: Constraint[]): Constraint[] {
  return profile.sort((a, b) => compareText(a.exemption, b.exemption));
}
