import type { PodSpec, Volume, VolumeMount } from "../../schemas/workload.ts";
import { fromContainers, mapContainers, volumeTypes } from "./workload.ts";

/** Takes out one volume that `holdsOnlyThat`, with its mounts, if it is mounted nowhere but at one path, and whole. */
export function withoutVolume(
  spec: PodSpec,
  { mountPath, writable }: { mountPath: string; writable?: boolean },
  holdsOnlyThat: (volume: Volume) => boolean,
): PodSpec {
  const isInPlace = (mount: VolumeMount) =>
    mount.mountPath === mountPath && (writable || mount.readOnly === true) && !mount.subPath && !mount.subPathExpr;
  const mountsOf = ({ name }: Volume) =>
    fromContainers(spec, ({ volumeMounts = [] }) => volumeMounts.filter((it) => it.name === name));
  const found = spec.volumes?.find(
    (it) => holdsOnlyThat(it) && volumeTypes(it).length === 1 && mountsOf(it).every(isInPlace),
  );
  if (!found || spec.volumes?.some((volume) => volume !== found && volume.name === found.name)) return spec;

  const unmounted = mapContainers(spec, (container) => ({
    ...container,
    volumeMounts: container.volumeMounts?.filter(({ name }) => name !== found.name),
  }));
  return { ...unmounted, volumes: spec.volumes?.filter((volume) => volume !== found) };
}
