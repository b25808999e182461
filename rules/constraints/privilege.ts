import { containerField, fromContainers } from "../workload/workload.ts";
import type { Constraint } from "./constraint.ts";

export const privilege: Constraint = {
  exemption: "autogke-disallow-privilege",
  violations: (spec) =>
    fromContainers(spec, (container, list) =>
      container.securityContext?.privileged
        ? [
            {
              field: `${containerField(list, container)}.securityContext.privileged`,
              does: "runs a privileged container",
            },
          ]
        : [],
    ),
  filter: { container: "own.?privileged.orValue(false)" },
};
