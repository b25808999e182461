import type { PodSpec, Volume, VolumeMount } from "../../schemas/kubernetes/workload.ts";
import { containerLists, fromContainers, volumeTypes } from "./workload.ts";

/** Takes out, in place, one volume that `holdsOnlyThat`, with its mounts, if it is mounted nowhere but at one path, and whole. */
export function removeVolume(
  spec: PodSpec,
  { mountPath, writable }: { mountPath: string; writable?: boolean },
  holdsOnlyThat: (volume: Volume) => boolean,
): void {
  const isInPlace = (mount: VolumeMount) =>
    mount.mountPath === mountPath &&
    (writable || mount.readOnly === true) &&
    !mount.subPath &&
    !mount.subPathExpr &&
    (mount.mountPropagation ?? "None") === "None";
  const mountsOf = ({ name }: Volume) =>
    fromContainers(spec, ({ volumeMounts = [] }) => volumeMounts.filter((it) => it.name === name));
  const found = spec.volumes?.find(
    (it) => holdsOnlyThat(it) && volumeTypes(it).length === 1 && mountsOf(it).every(isInPlace),
  );
  if (!found || spec.volumes?.some((volume) => volume !== found && volume.name === found.name)) return;

  spec.volumes = spec.volumes?.filter((volume) => volume !== found);
  for (const list of containerLists) {
    for (const container of spec[list] ?? [])
      container.volumeMounts &&= container.volumeMounts.filter(({ name }) => name !== found.name);
  }
}
