import type { Container } from "../../schemas/kubernetes/workload.ts";
import { collect } from "../collections/lists.ts";
import { printable } from "../text/printable.ts";
import { containerField, fromContainers } from "../workload/workload.ts";
import type { Constraint } from "./constraint.ts";

const handlers: [field: string, handlerOf: (container: Container) => Container["livenessProbe"]][] = [
  ["livenessProbe", (it) => it.livenessProbe],
  ["readinessProbe", (it) => it.readinessProbe],
  ["startupProbe", (it) => it.startupProbe],
  ["lifecycle.postStart", (it) => it.lifecycle?.postStart],
  ["lifecycle.preStop", (it) => it.lifecycle?.preStop],
];
const hosts = handlers.flatMap(([field, handlerOf]) =>
  (["httpGet", "tcpSocket"] as const).map((action) => ({ field: `${field}.${action}.host`, handlerOf, action })),
);

/** The kubelet makes these requests, from the node's own network. */
export const probeHost: Constraint = {
  exemption: "hallpass-probe-host",
  limitedBy: "value",
  violations: (spec) =>
    fromContainers(spec, (container, list) =>
      collect(hosts, ({ field, handlerOf, action }) => {
        const host = handlerOf(container)?.[action]?.host;
        if (!host) return undefined;
        return {
          field: `${containerField(list, container)}.${field}`,
          does: `has the node call ${printable(host)}`,
          value: host,
        };
      }),
    ),
  filter: { container: hosts.map(({ field }) => `c.?${field.replaceAll(".", ".?")}.hasValue()`).join(" || ") },
};
