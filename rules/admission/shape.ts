import { limits } from "../../schemas/limits.ts";
import { devicesPrefix, matchingAllowlistLabel } from "../../schemas/markers.ts";
import type { ProfileName } from "../../schemas/profiles.ts";
import type { Shape } from "../../schemas/reports.ts";
import type { Container, Volume } from "../../schemas/workload.ts";
import { volumeSources } from "../allowlist/compiled.ts";
import { appArmorAnnotation } from "../workload/app-armor.ts";
import { mapContainers, volumeTypes, type Workload } from "../workload/workload.ts";

/** What an allowlist for a workload would be made from. Nothing, if that is too large for an event. */
export function shapeOf(workload: Workload, profile: ProfileName, owner: Shape["owner"]): Shape | undefined {
  const withoutValues = (container: Container): Container => ({
    ...container,
    env: container.env?.flatMap(({ name }) => (workload.injectedEnv?.has(name) ? [] : { name })),
  });
  const only = (map: Workload["labels"], isJudged: (key: string) => boolean) =>
    Object.fromEntries(Object.entries(map).filter(([key]) => isJudged(key)));
  const shape = {
    profile,
    owner,
    metadata: {
      labels: only(workload.labels, (key) => key === matchingAllowlistLabel),
      annotations: only(
        workload.annotations,
        (key) => key.startsWith(appArmorAnnotation) || key.startsWith(devicesPrefix),
      ),
    },
    spec: {
      ...mapContainers(workload.spec, withoutValues),
      ephemeralContainers: undefined,
      volumes: workload.spec.volumes?.map(judgedPartOf),
    },
  };
  return Buffer.byteLength(JSON.stringify(shape)) <= limits.shapeBytes ? shape : undefined;
}

/** Of other types only the name is judged, and their options can hold credentials. */
function judgedPartOf(volume: Volume): Volume {
  const sources = volumeTypes(volume).map((type) => [
    type,
    volumeSources.some((it) => it === type) ? volume[type] : {},
  ]);
  return { name: volume.name, ...Object.fromEntries(sources) };
}
