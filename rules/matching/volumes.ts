import { posix } from "node:path";
import type { Volume } from "../../schemas/kubernetes/workload.ts";
import { type Allowlist, type VolumeRule, volumeSources } from "../allowlist/compiled.ts";
import { printable } from "../text/printable.ts";
import { volumeTypes } from "../workload/workload.ts";

export const defaultFileMode = 0o644;

/** Why no entry admits a volume, if none does. */
export function volumeDifference(volume: Volume, allowlist: Allowlist): string | undefined {
  const rules = allowlist.volumes.named(volume.name);
  if (rules.some((rule) => sourceDifference(volume, rule) === undefined)) return undefined;
  const what = volume.hostPath ? `host path ${printable(volume.hostPath.path)} ` : "";
  return `volumes[${printable(volume.name)}]: ${rules[0] ? sourceDifference(volume, rules[0]) : `${what}is not listed`}`;
}

/** Why an entry does not admit a volume that has its name, if it does not. */
export function sourceDifference(volume: Volume, { entry, configMapName, hostPath }: VolumeRule): string | undefined {
  const types = volumeTypes(volume);
  const listed = volumeSources.find((source) => entry[source]);
  if (listed === undefined) {
    const path = volume.hostPath?.path ?? volume.nfs?.path;
    return path === undefined ? undefined : `${types[0]} ${printable(path)} needs an entry with that path`;
  }
  if (types.length > 1 || types[0] !== listed) return `is of type ${printable(types.join(" and "))}, not ${listed}`;

  switch (listed) {
    case "hostPath": {
      const { path = "" } = volume.hostPath ?? {};
      if (!hostPath) return differs("host path", path, entry.hostPath?.path);
      // A backslash separates on Windows and not on Linux, and such a path must not climb out on either.
      if (hostPath.test(normalPath(path)) && !(path.includes("\\") && path.includes(".."))) return undefined;
      return `host path ${printable(path)} does not match ${printable(entry.hostPath?.path ?? "")}`;
    }
    case "nfs":
      return differs("path", volume.nfs?.path, entry.nfs?.path) ?? writable(volume.nfs, entry.nfs);
    case "configMap": {
      const { name = "", defaultMode } = volume.configMap ?? {};
      if (configMapName && !configMapName.test(name)) {
        return `ConfigMap ${printable(name)} does not match ${printable(entry.configMap?.name ?? "")}`;
      }
      return differs("defaultMode", octal(defaultMode), octal(entry.configMap?.defaultMode));
    }
    case "persistentVolumeClaim":
      return writable(volume.persistentVolumeClaim, entry.persistentVolumeClaim);
    case "gcePersistentDisk":
      return (
        differs("fsType", volume.gcePersistentDisk?.fsType, entry.gcePersistentDisk?.fsType) ??
        differs("partition", volume.gcePersistentDisk?.partition ?? 0, entry.gcePersistentDisk?.partition) ??
        writable(volume.gcePersistentDisk, entry.gcePersistentDisk)
      );
  }
}

function differs<T extends string | number>(field: string, actual: T | undefined, listed: T | undefined) {
  if (listed === undefined || actual === listed) return undefined;
  return `${field} is ${printable(String(actual ?? "unset"))}, not ${printable(String(listed))}`;
}

function writable(actual?: { readOnly?: boolean }, listed?: { readOnly?: boolean }): string | undefined {
  return listed?.readOnly && !actual?.readOnly ? "must be read-only" : undefined;
}

export function octal(mode = defaultFileMode): string {
  return `0${mode.toString(8)}`;
}

/** Without `.`, `..`, doubled slashes or a last one. */
export function normalPath(path: string): string {
  return posix.normalize(path).replace(/(?<=.)\/$/, "");
}
