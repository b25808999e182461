import { printable } from "../text/printable.ts";
import { addedCapability } from "../workload/capabilities.ts";
import { containerField, fromContainers } from "../workload/workload.ts";
import { type Constraint, celList } from "./constraint.ts";
import { except, onWindows } from "./except.ts";

const exemption = "autogke-default-linux-capabilities";

const baseline = [
  "AUDIT_WRITE",
  "CHOWN",
  "DAC_OVERRIDE",
  "FOWNER",
  "FSETID",
  "KILL",
  "MKNOD",
  "NET_BIND_SERVICE",
  "SETFCAP",
  "SETGID",
  "SETPCAP",
  "SETUID",
  "SYS_CHROOT",
];
/** What containerd gives a container that adds and drops nothing. */
export const defaultCapabilities = [...baseline, "NET_RAW"];
const autopilot = [...defaultCapabilities, "SYS_PTRACE"];

export const capabilities = addsOnly(
  (name) => autopilot.includes(addedCapability(name)),
  `name.upperAscii().matches('^(CAP_)?(${autopilot.join("|")})$')`,
);

/** The Pod Security Standards know each capability by one spelling. */
export const baselineCapabilities = addsOnly((name) => baseline.includes(name), `name in ${celList(baseline)}`);

const bindsOnly = addsOnly((name) => name === "NET_BIND_SERVICE", "name == 'NET_BIND_SERVICE'");

const dropsAll: Constraint = {
  exemption,
  violations: (spec, annotations) => [
    ...bindsOnly.violations(spec, annotations),
    ...fromContainers(spec, (container, list) =>
      container.securityContext?.capabilities?.drop?.includes("ALL")
        ? []
        : [
            {
              field: `${containerField(list, container)}.securityContext.capabilities.drop`,
              does: "does not drop ALL capabilities",
            },
          ],
    ),
  ],
  filter: { container: `!('ALL' in own.?capabilities.?drop.orValue([])) || ${bindsOnly.filter.container}` },
};

export const restrictedCapabilities = except(onWindows, dropsAll, baselineCapabilities);

function addsOnly(isPermitted: (name: string) => boolean, inCel: string): Constraint {
  return {
    exemption,
    violations: (spec) =>
      fromContainers(spec, (container, list) =>
        (container.securityContext?.capabilities?.add ?? [])
          .filter((name) => !isPermitted(name))
          .map((name) => ({
            field: `${containerField(list, container)}.securityContext.capabilities.add`,
            does: `adds capability ${printable(name)}`,
          })),
      ),
    filter: { container: `own.?capabilities.?add.orValue([]).exists(name, !(${inCel}))` },
  };
}
