import type { Volume } from "../../schemas/kubernetes/workload.ts";
import type { VolumeRule } from "../allowlist/compiled.ts";
import { withTerms } from "../allowlist/lazy.ts";
import { printable } from "../text/printable.ts";
import { hostNamespaces } from "../workload/workload.ts";
import type { Comparison } from "./container.ts";
import { containersDifferences } from "./containers.ts";
import { gkeContainerChecks, onlyByPattern } from "./gke-containers.ts";
import { privilegeDifferences } from "./match.ts";
import { defaultFileMode, normalPath, octal, sourceDifference, volumeDifference } from "./volumes.ts";

/** Why GKE would not match a pod with an allowlist's export, which has none of our annotations. */
export function differencesOnGke({ workload, needs, allowlist: ours }: Comparison): string[] {
  const allowlist = withTerms(ours, { strict: false, digestsOnly: false, limits: new Map() });
  const comparison = { workload, needs, allowlist, moreChecks: gkeContainerChecks };
  return [
    ...privilegeDifferences(comparison),
    ...podFieldDifferences(comparison),
    ...containersDifferences(comparison),
    ...(workload.spec.volumes ?? []).flatMap(
      (volume) => volumeDifference(volume, allowlist) ?? nearestEntryDifferences(volume, comparison),
    ),
  ];
}

function podFieldDifferences({ workload: { spec }, allowlist }: Comparison): string[] {
  const criteria = allowlist.document.matchingCriteria;
  return [
    ...hostNamespaces
      .filter((field) => criteria[field] && !spec[field])
      .map((field) => `${field}: the allowlist has it, and the pod does not`),
    ...(spec.hostUsers && !criteria.hostUsers ? ["hostUsers: the pod says true, and the allowlist does not"] : []),
  ];
}

function nearestEntryDifferences(volume: Volume, { allowlist }: Comparison): string[] {
  const [fewest = []] = allowlist.volumes
    .named(volume.name)
    .filter((rule) => sourceDifference(volume, rule) === undefined)
    .map((rule) => entryDifferences(volume, rule))
    .sort((a, b) => a.length - b.length);
  return fewest.map((difference) => `volumes[${printable(volume.name)}].${difference}`);
}

/** To Hallpass, what an entry leaves out is free. To GKE it has its default. */
function entryDifferences({ name, hostPath, configMap, gcePersistentDisk: disk }: Volume, rule: VolumeRule): string[] {
  const { entry } = rule;
  const unlisted = (field: string, value: string | number) => `${field}: ${printable(String(value))} is not listed`;
  const mode = configMap?.defaultMode ?? defaultFileMode;
  return [
    ...onlyByPattern("name", name, [rule.name]),
    ...onlyByPattern("hostPath.path", normalPath(hostPath?.path ?? ""), [rule.hostPath]),
    ...onlyByPattern("configMap.name", configMap?.name ?? "", [rule.configMapName]),
    ...(mode !== defaultFileMode && !entry.configMap ? [unlisted("configMap.defaultMode", octal(mode))] : []),
    ...(["fsType", "partition"] as const).flatMap((field) =>
      disk?.[field] && entry.gcePersistentDisk?.[field] === undefined
        ? unlisted(`gcePersistentDisk.${field}`, disk[field])
        : [],
    ),
  ];
}
