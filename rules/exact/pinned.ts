import { isDeepStrictEqual } from "node:util";
import { cdiPrefix, devicesPrefix } from "../../schemas/markers.ts";
import type { Container, Volume } from "../../schemas/workload.ts";
import { isRecord } from "../documents/values.ts";
import { annotatedProfile } from "../workload/app-armor.ts";
import { mapContainers, serviceAccountOf, volumeTypes, type Workload } from "../workload/workload.ts";
import { type Field, fieldIn, podFields } from "./fields.ts";

/** A pod's spec without what is free or has its default. It is the same for a template and for the pods made from it. */
export type Pinned = Record<string, unknown>;

export function pinnedFieldsOf(workload: Workload): Pinned {
  const { spec, annotations } = workload;
  const asked = Object.entries(annotations).filter(
    ([key]) => key.startsWith(devicesPrefix) || key.startsWith(cdiPrefix),
  );
  return normalized({
    ...mapContainers(spec, (container) => asInTemplate(container, workload)),
    metadata: { annotations: Object.fromEntries(asked) },
    serviceAccount: undefined,
    serviceAccountName: serviceAccountOf(workload),
    volumes: spec.volumes?.map(withSource),
  });
}

/** What is a sidecar's own: its container, the volumes that it mounts, and its annotations. */
export function sidecarPartOf({ initContainers, containers, volumes, metadata }: Pinned): Pinned {
  return normalized({ metadata, initContainers, containers, volumes });
}

/** On the host's network the API server gives a Pod its host ports, and it turns AppArmor annotations into fields. */
function asInTemplate(container: Container, workload: Workload): Container {
  const { hostNetwork, securityContext: shared } = workload.spec;
  const profile = container.securityContext?.appArmorProfile ?? annotatedProfile(workload, container);
  const appArmorProfile = profile && isDeepStrictEqual(profile, shared?.appArmorProfile) ? undefined : profile;
  return {
    ...container,
    ports: container.ports?.map((it) =>
      hostNetwork && it.hostPort === it.containerPort ? { ...it, hostPort: 0 } : it,
    ),
    securityContext: profile ? { ...container.securityContext, appArmorProfile } : container.securityContext,
  };
}

function withSource(volume: Volume): Volume {
  return volumeTypes(volume)[0] === "emptyDir" ? { ...volume, emptyDir: volume.emptyDir ?? {} } : volume;
}

export function normalized(spec: Record<string, unknown>): Pinned {
  return normalMapping(spec, podFields) ?? {};
}

/** Nothing, for a mapping with no field left. */
function normalMapping(mapping: Record<string, unknown>, field: Field): Pinned | undefined {
  let result: Pinned | undefined;
  for (const name in mapping) {
    const value = field.isMap ? (mapping[name] ?? "") : normalValue(mapping[name], fieldIn(field, name));
    if (value === undefined) continue;
    result ??= {};
    result[name] = value;
  }
  return result;
}

function normalValue(value: unknown, field: Field): unknown {
  if (value === undefined || value === null || field.isFree?.(value)) return undefined;
  if (Array.isArray(value)) {
    if (value.length === 0) return undefined;
    return value.map((item) => (isRecord(item) ? (normalMapping(item, field) ?? {}) : (item ?? "")));
  }
  if (isRecord(value)) return normalMapping(value, field) ?? (field.isOptional ? undefined : {});
  const canonical = field.canonical ? field.canonical(value) : value === "" ? undefined : value;
  return canonical === field.default ? undefined : canonical;
}
