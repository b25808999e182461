import {
  type ExemptionLimits,
  exemptionLimits,
  type VolumeEntry,
  type WorkloadAllowlist,
} from "../../schemas/documents/allowlist.ts";
import { HallpassError } from "../../schemas/errors.ts";
import { annotation } from "../../schemas/kubernetes/markers.ts";
import type { Container, Volume } from "../../schemas/kubernetes/workload.ts";
import type { Allowlist } from "../allowlist/compiled.ts";
import { beforeAnyExpiry } from "../allowlist/expiry.ts";
import { collect } from "../collections/lists.ts";
import { devicesFor } from "../constraints/profiles.ts";
import { patternOf } from "../exact/path.ts";
import type { Comparison } from "../matching/container.ts";
import { containersDifferences } from "../matching/containers.ts";
import { pinDifferences } from "../matching/exact.ts";
import { differences, fsGroupDifferences, lackingExemptions, surroundingDifferences } from "../matching/match.ts";
import { volumeDifference } from "../matching/volumes.ts";
import { unique } from "../text/order.ts";
import { describeWorkload, hostNamespaces, serviceAccountOf } from "../workload/workload.ts";
import { type Precision, volumeEntryFor } from "./entries.ts";
import {
  compileGenerated,
  type GenerateOptions,
  limitsFor,
  literalDevices,
  precisionFor,
  type TargetWorkload,
} from "./generate.ts";
import { hasEntry, isLoosened, widenContainers } from "./widen-containers.ts";
import { appended } from "./widen-entry.ts";
import { inheritedFreeFields, refuseNewCredentials, widenPins } from "./widen-pins.ts";

/** Adds to an allowlist just what a workload lacks. It only adds and loosens, so the old shape is still admitted. */
export function widenAllowlist(allowlist: Allowlist, target: TargetWorkload, options: GenerateOptions): Allowlist {
  const { workload, needs } = target;
  const comparison = { workload, needs, allowlist };
  const document = structuredClone(allowlist.document);
  const loosened = (target.free ?? []).map(patternOf);
  const free = [...(target.free ?? []), ...inheritedFreeFields(allowlist, target)];
  const precision = { ...precisionFor({ ...target, free }, allowlist.terms), loosened };

  const entryNames = widenContainers(document, comparison, precision, options);
  widenPod(document, comparison, precision);
  widenPins(document, comparison, target, options);
  widenScope(document, comparison);
  widenDevices(document, comparison);
  widenLimits(document, comparison, entryNames);

  const widened = compileGenerated(workload, document);
  refuseNewCredentials(allowlist, widened, workload);
  const left = unmetBy(widened, target);
  if (left.length === 0) return widened;
  const heading = `Allowlist ${allowlist.name} cannot be widened to admit ${describeWorkload(workload)}:`;
  throw new HallpassError("invalid", [heading, ...left].join("\n  "));
}

/** Why an allowlist is not one for a target. An expiry does not count: to renew an allowlist is a person's decision. */
export function unmetBy(allowlist: Allowlist, { workload, needs, isSidecar }: TargetWorkload): string[] {
  const comparison = { workload, needs, allowlist };
  const found = isSidecar
    ? [
        ...surroundingDifferences(comparison, beforeAnyExpiry),
        ...containersDifferences(comparison),
        ...pinDifferences(comparison, []),
      ]
    : differences(comparison, beforeAnyExpiry);
  return found.filter((difference) => workload.namespace !== undefined || !difference.startsWith("namespace:"));
}

function widenPod(document: WorkloadAllowlist, comparison: Comparison, precision: Precision): void {
  const { allowlist } = comparison;
  const { spec } = comparison.workload;
  const criteria = document.matchingCriteria;
  const isLacking = (volume: Volume, entry: VolumeEntry) =>
    volumeDifference(volume, allowlist) ||
    (isLoosened(["volumes", volume.name], precision) && !hasEntry(criteria.volumes, entry));
  const unlisted = collect(spec.volumes, (volume) => {
    const entry = volumeEntryFor(volume, precision);
    return isLacking(volume, entry) ? entry : undefined;
  });
  document.exemptions = appended(document.exemptions, lackingExemptions(comparison));
  criteria.volumes = appended(criteria.volumes, unlisted);
  for (const field of hostNamespaces) if (spec[field] && !allowlist.terms.sidecar) criteria[field] = true;
  if (spec.hostUsers || criteria.hostUsers === false) criteria.hostUsers = spec.hostUsers;
  if (fsGroupDifferences(comparison).length > 0) {
    const appArmorProfile = criteria.securityContext?.appArmorProfile;
    criteria.securityContext = appArmorProfile && { appArmorProfile };
  }
  if (precision.patterns && !allowlist.terms.patterns) annotate(document, annotation.patterns, "true");
}

function widenScope(document: WorkloadAllowlist, { workload, allowlist: { terms } }: Comparison): void {
  const lists = [
    { key: annotation.namespaces, list: terms.namespaces, name: workload.namespace },
    { key: annotation.serviceAccounts, list: terms.serviceAccounts, name: serviceAccountOf(workload) },
  ];
  for (const { key, list, name } of lists) {
    if (list && name !== undefined && !list.test(name)) annotate(document, key, [...list.items, name].join(","));
  }
}

function widenDevices(document: WorkloadAllowlist, { needs, allowlist: { terms } }: Comparison): void {
  const lacking = devicesFor(needs).filter((name) => !terms.devices?.test(name));
  if (lacking.length > 0)
    annotate(document, annotation.devices, [...(terms.devices?.items ?? []), literalDevices(lacking)].join(","));
}

function widenLimits(document: WorkloadAllowlist, comparison: Comparison, entryNames: Map<Container, string>): void {
  const [{ needs, allowlist }, lacking] = [comparison, lackingExemptions(comparison)];
  const limits = limitsIn(document);
  const wanted = limitsFor(needs, (container) => entryNames.get(container) ?? container.name);
  for (const [exemption, values] of Object.entries(wanted)) {
    const permitted = allowlist.terms.limits.get(exemption);
    const wasUnlimited = !permitted && !lacking.includes(exemption);
    const more = values.filter((value) => !permitted?.has(String(value)));
    if (wasUnlimited || more.length === 0) continue;
    limits[exemption] = unique([...(limits[exemption] ?? []), ...more]);
    annotate(document, annotation.limits, JSON.stringify(limits));
  }
}

export function limitsIn({ metadata }: WorkloadAllowlist): ExemptionLimits {
  return exemptionLimits.parse(JSON.parse(metadata.annotations?.[annotation.limits] ?? "{}"));
}

/** Without a value, it removes the annotation. */
export function annotate({ metadata }: WorkloadAllowlist, key: string, value: string | undefined): void {
  const { [key]: _, ...others } = metadata.annotations ?? {};
  metadata.annotations = value === undefined ? others : { ...metadata.annotations, [key]: value };
}
