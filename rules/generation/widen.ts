import { exemptionLimits, type VolumeEntry, type WorkloadAllowlist } from "../../schemas/allowlist.ts";
import { HallpassError } from "../../schemas/errors.ts";
import { annotation } from "../../schemas/markers.ts";
import type { Container } from "../../schemas/workload.ts";
import type { Allowlist } from "../allowlist/compiled.ts";
import { timeless } from "../allowlist/expiry.ts";
import { matchingOnly } from "../allowlist/patterns.ts";
import { devicesFor, exemptionsFor } from "../constraints/profiles.ts";
import type { Comparison } from "../matching/container.ts";
import { differences } from "../matching/match.ts";
import { volumeDifference } from "../matching/volumes.ts";
import { unique } from "../text/order.ts";
import { describeWorkload, hostNamespaces, serviceAccountOf } from "../workload/workload.ts";
import { volumeEntryFor } from "./entries.ts";
import { type Applicant, compileGenerated, limitsFor, literalDevices } from "./generate.ts";
import { widenContainers } from "./widen-containers.ts";
import { plus } from "./widen-entry.ts";

/** Adds to an allowlist just what a workload lacks. It only adds and loosens, so the old shape is still admitted. */
export function widenAllowlist(allowlist: Allowlist, { workload, needs }: Applicant, pinImages: boolean): Allowlist {
  const comparison = { workload, needs, allowlist };
  const document = structuredClone(allowlist.document);

  const entryNames = widenContainers(document, comparison, pinImages);
  widenPod(document, comparison);
  widenScope(document, comparison);
  widenDevices(document, comparison);
  widenLimits(document, comparison, entryNames);

  const widened = compileGenerated(workload, document);
  // Widening never renews an allowlist: that is a person's decision.
  const left = differences({ workload, needs, allowlist: widened }, timeless).filter(
    (difference) => workload.namespace !== undefined || !difference.startsWith("namespace:"),
  );
  if (left.length === 0) return widened;
  const heading = `Allowlist ${allowlist.name} cannot be widened to admit ${describeWorkload(workload)}:`;
  throw new HallpassError("invalid", [heading, ...left].join("\n  "));
}

function widenPod(document: WorkloadAllowlist, { workload: { spec }, needs, allowlist }: Comparison): void {
  const criteria = document.matchingCriteria;
  const lacking = exemptionsFor(needs).filter((exemption) => !allowlist.exemptions.has(exemption));
  const unlisted = (spec.volumes ?? []).filter((volume) => volumeDifference(volume, allowlist));
  document.exemptions = plus(document.exemptions, lacking);
  criteria.volumes = plus(
    criteria.volumes,
    unlisted.map(volumeEntryFor).map((entry) => (allowlist.terms.patterns ? asLiteral(entry) : entry)),
  );
  for (const field of hostNamespaces) if (spec[field]) criteria[field] = true;
  if (criteria.hostUsers === false && spec.hostUsers !== false) criteria.hostUsers = undefined;
}

/** A volume's name cannot look like a pattern, but its host path can. */
function asLiteral(entry: VolumeEntry): VolumeEntry {
  return entry.hostPath ? { ...entry, hostPath: { path: matchingOnly(entry.hostPath.path) } } : entry;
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

function widenLimits(
  document: WorkloadAllowlist,
  { needs, allowlist }: Comparison,
  entryNames: Map<Container, string>,
): void {
  const limits = exemptionLimits.parse(JSON.parse(document.metadata.annotations?.[annotation.limits] ?? "{}"));
  const wanted = limitsFor(needs, (container) => entryNames.get(container) ?? container.name);
  for (const [exemption, values] of Object.entries(wanted)) {
    const permitted = allowlist.terms.limits.get(exemption);
    const wasUnlimited = !permitted && allowlist.exemptions.has(exemption);
    const lacking = values.filter((value) => !permitted?.has(String(value)));
    if (wasUnlimited || lacking.length === 0) continue;
    limits[exemption] = unique([...(limits[exemption] ?? []), ...lacking]);
    annotate(document, annotation.limits, JSON.stringify(limits));
  }
}

function annotate({ metadata }: WorkloadAllowlist, key: string, value: string): void {
  metadata.annotations = { ...metadata.annotations, [key]: value };
}
