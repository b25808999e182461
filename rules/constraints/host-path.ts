import { posix } from "node:path";
import { collect } from "../collections/lists.ts";
import { printable } from "../text/printable.ts";
import { containerField, fromContainers } from "../workload/workload.ts";
import type { Constraint } from "./constraint.ts";

export const hostPath: Constraint = {
  exemption: "autogke-no-write-mode-hostpath",
  violations(spec) {
    const paths = new Map<string, string>();
    for (const { name, hostPath } of spec.volumes ?? []) if (hostPath) paths.set(name, hostPath.path);
    if (paths.size === 0) return [];

    return fromContainers(spec, (container, list) => {
      const owner = containerField(list, container);
      const violation = (field: string, name: string, readOnly = false) => {
        const path = paths.get(name);
        if (path === undefined) return undefined;
        const isLog = isLogPath(path);
        if (readOnly && isLog) return undefined;
        return {
          field: `${owner}.${field}[${printable(name)}]`,
          does: `mounts host path ${printable(path)}${isLog ? " for writing" : ""}`,
        };
      };
      return [
        ...collect(container.volumeMounts, ({ name, readOnly }) => violation("volumeMounts", name, readOnly)),
        ...collect(container.volumeDevices, ({ name }) => violation("volumeDevices", name)),
      ];
    });
  },
  filter: {
    // Holding each volume against each mount is costly, so a pod with many host paths is simply sent.
    pod: "volumes.filter(v, has(v.hostPath)).size() > 4",
    volume: `has(v.hostPath) && (
      !v.hostPath.path.matches('^/var/log(/[-_./A-Za-z0-9]*)?$') || v.hostPath.path.contains('..') ||
      containers.exists(c, has(c.volumeDevices) || c.?volumeMounts.orValue([]).size() > 128 ||
        c.?volumeMounts.orValue([]).exists(m, m.name == v.name && !m.?readOnly.orValue(false))))`,
  },
};

/** The Pod Security Standards allow none, mounted or not. */
export const anyHostPath: Constraint = {
  exemption: hostPath.exemption,
  violations: ({ volumes = [] }) =>
    volumes.flatMap(({ name, hostPath }) =>
      hostPath ? { field: `volumes[${printable(name)}]`, does: `has host path ${printable(hostPath.path)}` } : [],
    ),
  filter: { volume: "has(v.hostPath)" },
};

/** A backslash separates on Windows and not on Linux, so the path must be below /var/log read either way. */
function isLogPath(path: string): boolean {
  const isBelow = (reading: string) => `${posix.normalize(reading)}/`.startsWith("/var/log/");
  return path.includes("log") && isBelow(path) && (!path.includes("\\") || isBelow(path.replaceAll("\\", "/")));
}
