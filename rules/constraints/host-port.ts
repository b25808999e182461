import { containerField, fromContainers } from "../workload/workload.ts";
import type { Constraint } from "./constraint.ts";

export const hostPort: Constraint = {
  exemption: "autogke-no-host-port",
  limitedBy: "value",
  breaches(spec) {
    // On the host's network every port is a host port, and the API server fills the field in by itself.
    if (spec.hostNetwork) return [];
    return fromContainers(spec, (container, list) =>
      (container.ports ?? []).flatMap(({ hostPort }) =>
        hostPort
          ? { field: `${containerField(list, container)}.ports`, does: `opens host port ${hostPort}`, value: hostPort }
          : [],
      ),
    );
  },
  filter: {
    container: "!spec.?hostNetwork.orValue(false) && c.?ports.orValue([]).exists(p, p.?hostPort.orValue(0) != 0)",
  },
};
