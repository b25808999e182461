import { collect } from "../collect.ts";
import { textAt } from "../documents/values.ts";
import { printable } from "../text/printable.ts";
import { containerField, fromContainers } from "../workload/workload.ts";
import type { Constraint } from "./constraint.ts";

const handlers = [
  ["livenessProbe"],
  ["readinessProbe"],
  ["startupProbe"],
  ["lifecycle", "postStart"],
  ["lifecycle", "preStop"],
];
const hostPaths = handlers.flatMap((handler) => ["httpGet", "tcpSocket"].map((action) => [...handler, action, "host"]));

/** The kubelet makes these requests, from the node's own network. */
export const probeHost: Constraint = {
  exemption: "hallpass-probe-host",
  limitedBy: "value",
  breaches: (spec) =>
    fromContainers(spec, (container, list) =>
      collect(hostPaths, (path) => {
        const host = textAt(container, path);
        if (!host) return undefined;
        return {
          field: `${containerField(list, container)}.${path.join(".")}`,
          does: `has the node call ${printable(host)}`,
          value: host,
        };
      }),
    ),
  filter: { container: hostPaths.map((path) => `c.?${path.join(".?")}.hasValue()`).join(" || ") },
};
