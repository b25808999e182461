import { containerField, fromContainers } from "../workload/workload.ts";
import type { Constraint } from "./constraint.ts";
import { except, inUserNamespace } from "./except.ts";

export const procMount: Constraint = {
  exemption: "hallpass-proc-mount",
  limitedBy: "container",
  violations: (spec) =>
    fromContainers(spec, (container, list) => {
      if ((container.securityContext?.procMount ?? "Default") === "Default") return [];
      return [
        { field: `${containerField(list, container)}.securityContext.procMount`, does: "unmasks /proc", container },
      ];
    }),
  filter: { container: "own.?procMount.orValue('Default') != 'Default'" },
};

export const procMountOnHostUsers = except(inUserNamespace, procMount);
