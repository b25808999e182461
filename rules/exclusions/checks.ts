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

/** One thing for which another engine's policy refuses pods. */
export interface PolicyCheck {
  /** The Pod Security Standard that has it. Without one, we cannot tell which pods it refuses. */
  level?: "baseline" | "restricted";
  /** Our exemptions for the same thing. */
  exemptions: string[];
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

/** We do not run a policy. So one that mentions a field may refuse any pod that uses it, whatever the value. */
function field(mention: RegExp, use: RegExp, ...constraints: Constraint[]): { mention: RegExp; check: PolicyCheck } {
  const exemptions = constraints.map(({ exemption }) => exemption);
  return { mention, check: { level: "baseline", exemptions, mayRefuse: (workload) => use.test(textOf(workload)) } };
}

const fields = [
  field(/privileged/i, /"privileged":true/, privilege),
  field(/host(PID|IPC|Network|Namespace)/i, /"host(PID|IPC|Network)":true/, sharedHostNamespaces),
  field(/host(Path|Filesystem)/i, /"hostPath":/, hostPath),
  // On the host's network, the API server makes every port a host port.
  field(/host(Port|NetworkingPorts)/i, /"hostPort":[1-9]|"hostNetwork":true/, hostPort, sharedHostNamespaces),
  field(/hostProcess/i, /"hostProcess":true/, hostProcess),
  field(/capabilities/i, /"add":\["/, capabilities),
  field(/sysctls/i, /"sysctls":\[\{/, sysctls),
  field(/procMount/i, /"procMount":"Unmasked"/, procMount),
  field(/seLinux/i, /"seLinuxOptions":\{"/, seLinux),
  field(/appArmor/i, /"appArmorProfile":|"container\.apparmor\./, appArmor),
  field(/seccomp/i, /"type":"(Unconfined|Localhost)"/, seccompNotOff),
];

/** These bear on privileges too, and can refuse a pod that sets nothing. Kyverno's `=(FIELD)` applies only if it is set. */
const demands =
  /PrivilegeEscalation|runAs(NonRoot|User|Group)|fsGroup|AllowedUsers|ReadOnlyRoot|\bdrop\b|DropCapabilities":\["|VolumeTypes|FlexVolume|emptyDir|PSPAppArmor|(?<!=\()seccomp/i;

/** Signs that a policy asks for more than privileges. */
const otherSubjects = /\b(image|labels|limits|requests|tolerations|nodeSelector|serviceAccountName|\w+Probe)\b/;

/** What a policy checks, by the fields that its source mentions. None, if it does not bear on privileges. */
export function checksIn(source: string): PolicyCheck[] {
  const checks = fields.filter(({ mention }) => mention.test(source)).map(({ check }) => check);
  const asksMore = demands.test(source) || (checks.length > 0 && otherSubjects.test(source));
  return asksMore ? [...checks, unknownCheck] : checks;
}
