import * as z from "zod";
import type { Container, PodSpec, VolumeMount } from "../../schemas/workload.ts";
import { fromContainers, volumeTypes } from "./workload.ts";

const tokenPath = "/var/run/secrets/kubernetes.io/serviceaccount";

const token = z.strictObject({ path: z.literal("token"), expirationSeconds: z.int().optional() });
const rootCertificate = z.strictObject({
  name: z.literal("kube-root-ca.crt"),
  items: z.tuple([z.strictObject({ key: z.literal("ca.crt"), path: z.literal("ca.crt") })]),
});
const namespaceFile = z.strictObject({
  path: z.literal("namespace"),
  fieldRef: z.object({ fieldPath: z.literal("metadata.namespace") }),
});
const injectedProjection = z.object({
  sources: z.tuple([
    z.strictObject({ serviceAccountToken: token }),
    z.strictObject({ configMap: rootCertificate }),
    z.strictObject({ downwardAPI: z.strictObject({ items: z.tuple([namespaceFile]) }) }),
  ]),
});

/**
 * Takes out the service account token that the API server adds to Pods, so that a Pod matches what its template does.
 * Anyone can name a volume `kube-api-access-x`, so it is known by what it holds and how it is mounted.
 */
export function withoutTokenVolume(spec: PodSpec): PodSpec {
  const injected = spec.volumes?.find(
    (volume) =>
      volume.projected !== undefined &&
      volumeTypes(volume).length === 1 &&
      injectedProjection.safeParse(volume.projected).success &&
      mountsOf(spec, volume.name).every(isTokenMount),
  );
  if (!injected || spec.volumes?.some((volume) => volume !== injected && volume.name === injected.name)) return spec;

  const unmounted = (container: Container): Container => ({
    ...container,
    volumeMounts: container.volumeMounts?.filter(({ name }) => name !== injected.name),
  });
  return {
    ...spec,
    volumes: spec.volumes?.filter((volume) => volume !== injected),
    initContainers: spec.initContainers?.map(unmounted),
    containers: spec.containers.map(unmounted),
    ephemeralContainers: spec.ephemeralContainers?.map(unmounted),
  };
}

function mountsOf(spec: PodSpec, volume: string): VolumeMount[] {
  return fromContainers(spec, ({ volumeMounts = [] }) => volumeMounts.filter(({ name }) => name === volume));
}

function isTokenMount({ mountPath, readOnly, subPath, subPathExpr }: VolumeMount): boolean {
  return mountPath === tokenPath && readOnly === true && !subPath && !subPathExpr;
}
