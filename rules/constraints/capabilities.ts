import { printable } from "../text/printable.ts";
import { addedCapability } from "../workload/capabilities.ts";
import { containerField, fromContainers } from "../workload/workload.ts";
import type { Constraint } from "./constraint.ts";

const permitted = new Set([
  "AUDIT_WRITE",
  "CHOWN",
  "DAC_OVERRIDE",
  "FOWNER",
  "FSETID",
  "KILL",
  "MKNOD",
  "NET_BIND_SERVICE",
  "NET_RAW",
  "SETFCAP",
  "SETGID",
  "SETPCAP",
  "SETUID",
  "SYS_CHROOT",
  "SYS_PTRACE",
]);

export const capabilities: Constraint = {
  exemption: "autogke-default-linux-capabilities",
  breaches: (spec) =>
    fromContainers(spec, (container, list) =>
      (container.securityContext?.capabilities?.add ?? [])
        .filter((name) => !permitted.has(addedCapability(name)))
        .map((name) => ({
          field: `${containerField(list, container)}.securityContext.capabilities.add`,
          does: `adds capability ${printable(name)}`,
        })),
    ),
};
