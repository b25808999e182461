import { posix } from "node:path";
import { printable } from "../text/printable.ts";
import { containerField, fromContainers } from "../workload/workload.ts";
import type { Constraint } from "./constraint.ts";

export const hostPath: Constraint = {
  exemption: "autogke-no-write-mode-hostpath",
  breaches(spec) {
    const paths = new Map<string, string>();
    for (const { name, hostPath } of spec.volumes ?? []) if (hostPath) paths.set(name, hostPath.path);
    if (paths.size === 0) return [];

    return fromContainers(spec, (container, list) => {
      const breach = (field: string, name: string, readOnly = false) => {
        const path = paths.get(name);
        if (path === undefined || (readOnly && isLogPath(path))) return [];
        return {
          field: `${containerField(list, container)}.${field}[${printable(name)}]`,
          does: `mounts host path ${printable(path)}${isLogPath(path) ? " for writing" : ""}`,
        };
      };
      return [
        ...(container.volumeMounts ?? []).flatMap(({ name, readOnly }) => breach("volumeMounts", name, readOnly)),
        ...(container.volumeDevices ?? []).flatMap(({ name }) => breach("volumeDevices", name)),
      ];
    });
  },
};

/** A backslash separates on Windows and not on Linux, so the path must be below /var/log read either way. */
function isLogPath(path: string): boolean {
  const isBelow = (reading: string) => `${posix.normalize(reading)}/`.startsWith("/var/log/");
  return isBelow(path) && (!path.includes("\\") || isBelow(path.replaceAll("\\", "/")));
}
