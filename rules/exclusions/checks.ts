import type { ProfileName } from "../../schemas/kubernetes/profiles.ts";
import { appArmor } from "../constraints/app-armor.ts";
import { capabilities } from "../constraints/capabilities.ts";
import type { Constraint } from "../constraints/constraint.ts";
import { devices } from "../constraints/devices.ts";
import { sharedHostNamespaces } from "../constraints/host-namespaces.ts";
import { hostPath } from "../constraints/host-path.ts";
import { hostPort } from "../constraints/host-port.ts";
import { hostProcess } from "../constraints/host-process.ts";
import { privilege } from "../constraints/privilege.ts";
import { procMount } from "../constraints/proc-mount.ts";
import { profiles } from "../constraints/profiles.ts";
import { seccompNotOff } from "../constraints/seccomp.ts";
import { seLinux } from "../constraints/selinux.ts";
import { sysctls } from "../constraints/sysctls.ts";
import type { Workload } from "../workload/workload.ts";
import { mentionsOtherField } from "./other-fields.ts";

/** One thing for which another engine's policy refuses pods. */
export interface PolicyCheck {
  /** The Pod Security Standard that has it. Without one, we cannot tell which pods it refuses. */
  level?: "baseline" | "restricted";
  /** Our exemptions for the same thing. */
  exemptions: string[];
  /** Where the policy chooses the values: what Hallpass admits without a pass, and the policy may not. */
  loosened?: string;
  mayRefuse(workload: Workload): boolean;
}

export const unknownCheck: PolicyCheck = { exemptions: [], mayRefuse: () => false };

/** Whether Hallpass, with this profile, asks for a pass wherever the check refuses. */
export function isReplacedBy({ level }: PolicyCheck, profile: ProfileName): boolean {
  return level === "baseline" ? profile !== "autopilot" : level === profile;
}

const standard = (level: "baseline" | "restricted") =>
  profiles[level]
    .filter((constraint) => constraint !== devices)
    .map(
      ({ exemption, violations }): PolicyCheck => ({
        level,
        exemptions: [exemption],
        mayRefuse: ({ spec, annotations }) => violations(spec, annotations).length > 0,
      }),
    );

export const podSecurityChecks = { privileged: [], baseline: standard("baseline"), restricted: standard("restricted") };

const texts = new WeakMap<Workload, string>();

function textOf(workload: Workload): string {
  const text = texts.get(workload) ?? JSON.stringify([workload.spec, Object.keys(workload.annotations)]);
  texts.set(workload, text);
  return text;
}

interface Field {
  mention: RegExp;
  check: PolicyCheck;
}

/** We do not run a policy. So one that mentions a field may refuse any pod that uses it, whatever the value. */
function field(mention: RegExp, use: RegExp, ...constraints: Constraint[]): Field {
  const exemptions = constraints.map(({ exemption }) => exemption);
  return { mention, check: { level: "baseline", exemptions, mayRefuse: (workload) => use.test(textOf(workload)) } };
}

function choosing(loosened: string, { mention, check }: Field): Field {
  return { mention, check: { ...check, loosened } };
}

const fields = [
  field(/privileged/i, /"privileged":true/, privilege),
  field(/host(PID|IPC|Network|Namespace)/i, /"host(PID|IPC|Network)":true/, sharedHostNamespaces),
  field(/host(Path|Filesystem)/i, /"hostPath":/, hostPath),
  // On the host's network, the API server makes every port a host port.
  field(/host(Port|NetworkingPorts)/i, /"hostPort":[1-9]|"hostNetwork":true/, hostPort, sharedHostNamespaces),
  field(/hostProcess/i, /"hostProcess":true/, hostProcess),
  choosing(
    "the capabilities that its profile allows (by default baseline's, such as SETUID and MKNOD)",
    field(/capabilities/i, /"add":\["/, capabilities),
  ),
  choosing("the sysctls that Kubernetes calls safe", field(/sysctls/i, /"sysctls":\[\{/, sysctls)),
  choosing(
    "an unmasked /proc in a user namespace, if its profile is baseline",
    field(/procMount/i, /"procMount":"Unmasked"/, procMount),
  ),
  choosing("any SELinux level and the container types", field(/seLinux/i, /"seLinuxOptions":\{"/, seLinux)),
  choosing("any local AppArmor profile", field(/appArmor/i, /"appArmorProfile":|"container\.apparmor\./, appArmor)),
  choosing("any local seccomp profile", field(/seccomp/i, /"type":"(Unconfined|Localhost)"/, seccompNotOff)),
];

/** These bear on privileges too, and can refuse a pod that sets nothing. Kyverno's `=(FIELD)` applies only if it is set. */
const demands =
  /PrivilegeEscalation|runAs(NonRoot|User|Group)|fsGroup|AllowedUsers|ReadOnlyRoot|\bdrop\b|DropCapabilities":\["|VolumeTypes|FlexVolume|emptyDir|PSPAppArmor|(?<!=\()seccomp/i;

/** Ordinary pods have the runtime's profile, so a policy that does not allow it can refuse them. */
const mayRefuseDefault = (source: string) => /seccomp/i.test(source) && !/runtime\/?default|unconfined/i.test(source);

/** What a policy checks, by the fields that its source mentions. None, if it does not bear on privileges. */
export function checksIn(source: string): PolicyCheck[] {
  const checks = fields.filter(({ mention }) => mention.test(source)).map(({ check }) => check);
  const asksMore =
    demands.test(source) || mayRefuseDefault(source) || (checks.length > 0 && mentionsOtherField(source));
  return asksMore ? [...checks, unknownCheck] : checks;
}
