import { posix } from "node:path";
import type { Allowlist, ContainerRule, VolumeRule } from "../allowlist/compiled.ts";
import { volumeSources } from "../allowlist/compiled.ts";
import type { TextMatcher } from "../allowlist/patterns.ts";
import { hostPath as hostPathConstraint } from "../constraints/host-path.ts";
import { hostPathMeaning } from "../grants/look-up.ts";
import { defaultFileMode, sourceDifference } from "../matching/volumes.ts";
import { printable } from "../text/printable.ts";
import { type Gain, grant, type Versions } from "./gain.ts";
import { describeText, isCovered, literalOf } from "./texts.ts";

/** The volumes that a pod may newly have. A host path that a container mounts is that container's gain instead. */
export function volumeGains(versions: Versions): Gain[] {
  const { next, budget } = versions;
  const mountNames = [...next.initContainers, ...next.containers].flatMap((it) => [
    ...it.mountNames,
    ...it.deviceNames,
  ]);
  return next.volumes.all.flatMap((rule): Gain | [] => {
    if (wasAdmitted(rule, versions)) return [];
    budget.spend(mountNames.length >> 4);
    if (rule.entry.hostPath && mountNames.some((name) => mayName(name, rule))) return [];
    return grant(`have ${describeText("volume", rule.name)}, ${describeSource(rule)}`, undefined, {
      fields: fieldsOf(rule),
    });
  });
}

/** The mounts and devices that an entry newly admits, or that now lead to another host path. */
export function mountGains(rule: ContainerRule, old: ContainerRule | undefined, versions: Versions): Gain[] {
  const [{ next, budget }, before] = [versions, old ? usesOf(old) : []];
  return usesOf(rule).flatMap((use) => {
    const { list, name, path, readOnly, subPath } = use;
    budget.spend(1 + ((before.length + next.volumes.all.length) >> 4));
    const isListed = before.some(
      (it) =>
        it.list === list &&
        it.path === path &&
        (readOnly || !it.readOnly) &&
        (!it.subPath || it.subPath === subPath) &&
        isCovered(name, [it.name], budget),
    );
    const fields = ["name", "readOnly", "subPath", "mountPath", "devicePath"].map((it) => [list, path, it]);
    const how = `${readOnly ? "read-only" : "for writing"}${old ? ` at ${printable(path, 1024)}` : ""}`;
    const volumes = volumesNamed(name, next);
    budget.spend(150 * volumes.length);
    const hosts = volumes.filter((it) => it.entry.hostPath && !(isListed && wasAdmitted(it, versions)));
    const gains = hosts.map((volume) =>
      grant(
        `mount ${describeHostPath(volume, subPath)} ${how}`,
        hostPathMeaning(hostPathOf(volume, subPath), !readOnly),
        {
          exemption: hostPathConstraint.exemption,
          fields: [...fields, ...fieldsOf(volume)],
        },
      ),
    );
    if (isListed || gains.length > 0) return gains;
    return grant(
      `mount ${subPath ? `${printable(subPath)} of ` : ""}${describeText("volume", name)} ${how}`,
      undefined,
      { fields },
    );
  });
}

interface Use {
  list: "volumeMounts" | "volumeDevices";
  name: TextMatcher;
  path: string;
  readOnly?: boolean;
  subPath?: string;
}

function usesOf({ entry, mountNames, deviceNames }: ContainerRule): Use[] {
  return [
    ...mountNames.map((name, at): Use => {
      const { mountPath = "", readOnly, subPath } = entry.volumeMounts?.[at] ?? {};
      return { list: "volumeMounts", name, path: mountPath, readOnly, subPath };
    }),
    ...deviceNames.map(
      (name, at): Use => ({ list: "volumeDevices", name, path: entry.volumeDevices?.[at]?.devicePath ?? "" }),
    ),
  ];
}

function volumesNamed(name: TextMatcher, { volumes }: Allowlist): readonly VolumeRule[] {
  return name.isPattern ? volumes.all.filter((it) => mayName(name, it)) : volumes.named(name.text);
}

/** Two patterns are taken to meet. */
function mayName(name: TextMatcher, rule: VolumeRule): boolean {
  if (!name.isPattern) return rule.name.test(name.text);
  return rule.name.isPattern || name.test(rule.name.text);
}

function wasAdmitted(rule: VolumeRule, { previous, budget }: Versions): boolean {
  const others = previous ? volumesNamed(rule.name, previous) : [];
  return others.some((old) => isCovered(rule.name, [old.name], budget) && hasSourceOf(rule, old, budget));
}

/** An entry stands for many volumes. The one that leaves out all that it does not require is the hardest to admit. */
function hasSourceOf(rule: VolumeRule, old: VolumeRule, budget: Versions["budget"]): boolean {
  const { entry, configMapName, hostPath } = rule;
  if (hostPath) return old.hostPath !== undefined && isCovered(hostPath, [old.hostPath], budget);
  if (!volumeSources.some((it) => entry[it])) return !volumeSources.some((it) => old.entry[it]);
  if (old.configMapName && !(configMapName && isCovered(configMapName, [old.configMapName], budget))) return false;
  if (old.entry.gcePersistentDisk?.partition === 0 && entry.gcePersistentDisk?.partition === undefined) return false;
  return sourceDifference(entry, { ...old, configMapName: undefined }) === undefined;
}

function hostPathOf({ entry, hostPath }: VolumeRule, subPath = ""): string | TextMatcher {
  const path = hostPath ? literalOf(hostPath) : entry.hostPath?.path;
  return path === undefined ? (hostPath ?? "") : subPath ? posix.join(path, subPath) : path;
}

function describeHostPath(rule: VolumeRule, subPath?: string): string {
  const path = hostPathOf(rule, subPath);
  return typeof path === "string" ? `the host path ${printable(path, 1024)}` : describeText("host path", path);
}

function describeSource(rule: VolumeRule): string {
  const { hostPath, nfs, configMap, persistentVolumeClaim, gcePersistentDisk } = rule.entry;
  const access = (nfs ?? persistentVolumeClaim ?? gcePersistentDisk)?.readOnly ? "read-only" : "for writing";
  if (hostPath) return `of ${describeHostPath(rule)}`;
  if (nfs) return `of the NFS path ${printable(nfs.path, 1024)}, ${access}`;
  if (persistentVolumeClaim) return `of any claim, ${access}`;
  if (gcePersistentDisk) return `of a persistent disk, ${access}`;
  if (!configMap) return "of any kind but a host path or NFS";
  const name = rule.configMapName ? describeText("ConfigMap", rule.configMapName) : "any ConfigMap";
  return `of ${name}, with the mode 0${(configMap.defaultMode ?? defaultFileMode).toString(8)}`;
}

function fieldsOf({ entry: { name } }: VolumeRule): string[][] {
  const fields = [
    "name",
    "emptyDir",
    "hostPath.path",
    "hostPath.type",
    "nfs.path",
    "configMap.name",
    "configMap.defaultMode",
  ];
  return fields.map((field) => ["volumes", name, ...field.split(".")]);
}
