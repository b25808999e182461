import { exemptionLimits, type WorkloadAllowlist } from "../../schemas/allowlist.ts";
import { HallpassError } from "../../schemas/errors.ts";
import { annotation } from "../../schemas/markers.ts";
import type { Container } from "../../schemas/workload.ts";
import type { Allowlist } from "../allowlist/compiled.ts";
import type { Comparison } from "../matching/container.ts";
import { entryLists, pairContainers, unmatchedEphemeralContainers } from "../matching/containers.ts";
import { differences } from "../matching/match.ts";
import { volumeDifference } from "../matching/volumes.ts";
import { unique } from "../text/order.ts";
import { describeWorkload, hostNamespaces, serviceAccountOf } from "../workload/workload.ts";
import { containerEntryFor, volumeEntryFor } from "./entries.ts";
import { type Applicant, compileGenerated, limitsFor } from "./generate.ts";
import { canWiden, plus, widenEntry } from "./widen-entry.ts";

/** Before any expiry. Widening never renews an allowlist: that is a person's decision. */
const timeless = Number.NEGATIVE_INFINITY;

/** Adds to an allowlist just what a workload lacks. It only adds and loosens, so the old shape is still admitted. */
export function widenAllowlist(allowlist: Allowlist, { workload, needs }: Applicant, pinImages: boolean): Allowlist {
  const comparison = { workload, needs, allowlist };
  const document = structuredClone(allowlist.document);

  const entryNames = widenContainers(document, comparison, pinImages);
  widenPod(document, comparison);
  widenScope(document, comparison);
  widenLimits(document, comparison, entryNames);

  const widened = compileGenerated(workload, document);
  const left = differences({ workload, needs, allowlist: widened }, timeless).filter(
    (difference) => workload.namespace !== undefined || !difference.startsWith("namespace:"),
  );
  if (left.length === 0) return widened;
  const heading = `Allowlist ${allowlist.name} cannot be widened to admit ${describeWorkload(workload)}:`;
  throw new HallpassError("invalid", [heading, ...left].join("\n  "));
}

/** Returns the name of the entry that each container will match. */
function widenContainers(
  document: WorkloadAllowlist,
  comparison: Comparison,
  pinImages: boolean,
): Map<Container, string> {
  const { workload, allowlist } = comparison;
  const { strict } = allowlist.terms;
  const criteria = document.matchingCriteria;
  const entryNames = new Map<Container, string>();

  const newEntry = (container: Container) => {
    const entry = containerEntryFor(container, workload, { strict, pinImages: strict || pinImages });
    // Without a profile of its own, the entry would take the allowlist's.
    if (criteria.securityContext?.appArmorProfile) {
      entry.securityContext = { ...entry.securityContext };
      entry.securityContext.appArmorProfile ??= { type: "RuntimeDefault" };
    }
    return entry;
  };

  for (const list of entryLists) {
    const pairs = pairContainers(list, comparison);
    const taken = new Set(pairs.values());
    const entries = criteria[list] ?? [];
    for (const container of workload.spec[list] ?? []) {
      entryNames.set(container, pairs.get(container)?.entry.name ?? container.name);
      if (pairs.has(container)) continue;
      const rule = allowlist[list].find(
        (rule) => rule.entry.name === container.name && !taken.has(rule) && canWiden(container, rule, comparison),
      );
      if (rule) entries[allowlist[list].indexOf(rule)] = widenEntry(container, rule);
      else entries.push(newEntry(container));
    }
    if (entries.length > 0) criteria[list] = entries;
  }
  criteria.containers.push(...unmatchedEphemeralContainers(comparison).map(newEntry));
  return entryNames;
}

function widenPod(document: WorkloadAllowlist, { workload: { spec }, needs, allowlist }: Comparison): void {
  const criteria = document.matchingCriteria;
  const lacking = needs.map(({ exemption }) => exemption).filter((exemption) => !allowlist.exemptions.has(exemption));
  const unlisted = (spec.volumes ?? []).filter((volume) => volumeDifference(volume, allowlist));
  document.exemptions = plus(document.exemptions, lacking);
  criteria.volumes = plus(criteria.volumes, unlisted.map(volumeEntryFor));
  for (const field of hostNamespaces) if (spec[field]) criteria[field] = true;
  if (criteria.hostUsers === false && spec.hostUsers !== false) criteria.hostUsers = undefined;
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
