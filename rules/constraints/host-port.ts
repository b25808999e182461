import { collect } from "../collections/lists.ts";
import { containerField, fromContainers } from "../workload/workload.ts";
import type { Constraint } from "./constraint.ts";

export const hostPort: Constraint = {
  exemption: "autogke-no-host-port",
  limitedBy: "value",
  violations(spec) {
    // On the host's network every port is a host port, and the API server fills the field in by itself.
    if (spec.hostNetwork) return [];
    return fromContainers(spec, (container, list) =>
      collect(container.ports, ({ hostPort }) =>
        hostPort
          ? { field: `${containerField(list, container)}.ports`, does: `opens host port ${hostPort}`, value: hostPort }
          : undefined,
      ),
    );
  },
  filter: {
    container: "!spec.?hostNetwork.orValue(false) && c.?ports.orValue([]).exists(p, p.?hostPort.orValue(0) != 0)",
  },
};
