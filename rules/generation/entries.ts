import type { ContainerEntry, VolumeEntry } from "../../schemas/documents/allowlist.ts";
import type { Container, Volume, VolumeMount } from "../../schemas/kubernetes/workload.ts";
import { matchingOnly } from "../allowlist/patterns.ts";
import { isWithin, type PathPattern } from "../exact/path.ts";
import { parseImage } from "../images/reference.ts";
import { defaultFileMode } from "../matching/volumes.ts";
import { unique } from "../text/order.ts";
import { appArmorOf, profileEntry } from "../workload/app-armor.ts";
import { execHandlers } from "../workload/exec-handlers.ts";
import { fromContainers, redactorOf, type Workload } from "../workload/workload.ts";
import { credentialPattern, freeWordPattern } from "./words.ts";

/** The terms of the allowlist that an entry is for, and the fields that it is to leave open. */
export interface Precision {
  exact: boolean;
  strict: boolean;
  patterns: boolean;
  free: readonly PathPattern[];
  /** Those of them that an existing allowlist has yet to open. */
  loosened?: readonly PathPattern[];
}

/** The narrowest entry that admits a container, and in an exact allowlist holds none of its credentials. */
export function containerEntryFor(container: Container, workload: Workload, precision: Precision): ContainerEntry {
  const { exact, strict, patterns } = precision;
  const isFree = freeIn(container, workload, precision);
  const words = (field: string, given: string[] = [], takesPatterns = true) =>
    given.map((word, at) => {
      if (!takesPatterns) return word;
      if (isFree(...field.split("."), String(at))) return freeWordPattern(word);
      return (exact && credentialPattern(word, given[at - 1], redactorOf(workload))) || matchingOnly(word);
    });
  const args = words("args", container.args);
  const entry: ContainerEntry = {
    name: container.name,
    image: imageFor(container, isFree("image")),
    command: nonEmpty(words("command", container.command, patterns)),
    args: nonEmpty(strict ? args : isFree("args") ? [freeWordPattern("")] : unique(args)),
    env: nonEmpty(
      envFor(
        container,
        (name, value) =>
          strict && !isFree("env", name, "value") && !(exact && redactorOf(workload).text(value, name) !== value),
      ),
    ),
    envFrom: nonEmpty(
      container.envFrom?.map(({ configMapRef, secretRef }, at) => {
        const named = (type: string, it?: { name: string }) =>
          it && { name: isFree("envFrom", String(at), type, "name") ? "^.*$" : it.name };
        return { configMapRef: named("configMapRef", configMapRef), secretRef: named("secretRef", secretRef) };
      }),
    ),
    securityContext: securityContextFor(container, workload),
    volumeMounts: nonEmpty(
      container.volumeMounts?.map((it) => mountEntryFor(it, isFree("volumeMounts", it.mountPath, "subPath"))),
    ),
    volumeDevices: nonEmpty(container.volumeDevices?.map(({ name, devicePath }) => ({ name, devicePath }))),
  };
  for (const { field, commandOf, setCommand } of execHandlers) {
    const command = nonEmpty(words(field, commandOf(container), exact && patterns));
    if (command) setCommand(entry, command);
  }
  return structuredClone(entry);
}

/** Whether a command or a host path can be listed only under `hallpass.io/patterns`. */
export function needsPatterns(workload: Workload, precision: Precision): boolean {
  const { spec } = workload;
  const commands = fromContainers(spec, (container) => {
    const isFree = freeIn(container, workload, precision);
    return [{ field: "command", commandOf: () => container.command }, ...execHandlers].flatMap(({ field, commandOf }) =>
      (commandOf(container) ?? []).map(
        (word, at, all) =>
          isFree(...field.split("."), String(at)) ||
          (precision.exact && credentialPattern(word, all[at - 1], redactorOf(workload))),
      ),
    );
  });
  const hostPaths = (spec.volumes ?? []).map(
    (it) => it.hostPath && isWithin(["volumes", it.name, "hostPath", "path"], precision.free),
  );
  return [...commands, ...hostPaths].some(Boolean);
}

function freeIn(container: Container, { spec }: Workload, { free }: Precision): (...names: string[]) => boolean {
  const list = spec.initContainers?.includes(container) ? "initContainers" : "containers";
  return (...names) => isWithin([list, container.name, ...names], free);
}

function mountEntryFor({ name, mountPath, readOnly, subPath }: VolumeMount, isSubPathFree: boolean) {
  return { name, mountPath, readOnly: readOnly || undefined, subPath: (!isSubPathFree && subPath) || undefined };
}

export function volumeEntryFor(volume: Volume, { patterns, free }: Precision): VolumeEntry {
  const { name, hostPath, nfs, configMap, persistentVolumeClaim, gcePersistentDisk } = volume;
  const isFree = (...names: string[]) => isWithin(["volumes", name, ...names], free);
  if (hostPath) {
    const path = isFree("hostPath", "path") ? "^/.*$" : patterns ? matchingOnly(hostPath.path) : hostPath.path;
    return { name, hostPath: { path } };
  }
  if (nfs) return { name, nfs: { path: nfs.path, readOnly: nfs.readOnly || undefined } };
  if (isFree()) return { name };
  if (persistentVolumeClaim)
    return { name, persistentVolumeClaim: { readOnly: persistentVolumeClaim.readOnly || undefined } };
  if (gcePersistentDisk) {
    const { fsType, partition, readOnly } = gcePersistentDisk;
    return { name, gcePersistentDisk: { fsType: fsType || undefined, partition, readOnly } };
  }
  if (!configMap) return { name };
  const defaultMode = configMap.defaultMode === defaultFileMode ? undefined : configMap.defaultMode;
  return { name, configMap: { name: isFree("configMap", "name") ? undefined : configMap.name, defaultMode } };
}

function imageFor({ image }: Container, isAnyTag: boolean): string {
  const { repository, tag = "latest", digest } = parseImage(image);
  if (isAnyTag || repository === "") return matchingOnly(repository);
  return matchingOnly(digest ? `${repository}@${digest}` : `${repository}:${tag}`);
}

function envFor({ env = [] }: Container, isListed: (name: string, value: string) => boolean): ContainerEntry["env"] {
  const unlisted = new Set(
    env.filter(({ name, value = "", valueFrom }) => valueFrom || !isListed(name, value)).map(({ name }) => name),
  );
  const entries = env.map(({ name, value = "" }) => ({
    name: matchingOnly(name),
    value: unlisted.has(name) ? undefined : value,
  }));
  return [...new Map(entries.map((entry) => [JSON.stringify(entry), entry])).values()];
}

function securityContextFor(container: Container, workload: Workload): ContainerEntry["securityContext"] {
  const { privileged, capabilities } = container.securityContext ?? {};
  const [add, drop] = [nonEmpty(capabilities?.add), nonEmpty(capabilities?.drop)];
  const context = {
    privileged: privileged || undefined,
    capabilities: add || drop ? { add, drop } : undefined,
    appArmorProfile: profileEntry(appArmorOf(workload, container)),
  };
  return Object.values(context).some(Boolean) ? context : undefined;
}

export function nonEmpty<T>(items: T[] | undefined): T[] | undefined {
  return items?.length ? items : undefined;
}
