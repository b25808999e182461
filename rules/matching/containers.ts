import type { Container } from "../../schemas/kubernetes/workload.ts";
import { type ContainerRule, type EntryList, entryLists } from "../allowlist/compiled.ts";
import { printable } from "../text/printable.ts";
import { containerField, requestedAllowlist } from "../workload/workload.ts";
import { type Comparison, containerDifferences, containerMatches } from "./container.ts";
import { hasImage } from "./image.ts";
import { pairUp } from "./pairing.ts";

/** Finding the entry that a container was meant for takes a look at each, so only so many get that. */
const maxCompared = 50;

/** Gives each container that can have one an entry of its own. Names count only in a pod that names its allowlist. */
export function pairContainers(list: EntryList, comparison: Comparison): Map<Container, ContainerRule> {
  const namesCount = requestedAllowlist(comparison.workload) !== undefined;
  return pairUp(
    comparison.workload.spec[list] ?? [],
    comparison.allowlist[list],
    (container, rule) => (!namesCount || isNamesake(container, rule)) && containerMatches(container, rule, comparison),
    isNamesake,
  );
}

export function containersMatch(comparison: Comparison): boolean {
  const { workload, allowlist } = comparison;
  return (
    entryLists.every((list) => {
      const count = workload.spec[list]?.length ?? 0;
      return count === 0 || (count <= allowlist[list].length && pairContainers(list, comparison).size === count);
    }) && unmatchedEphemeralContainers(comparison).length === 0
  );
}

export function containersDifferences(comparison: Comparison): string[] {
  return [
    ...entryLists.flatMap((list) => listDifferences(list, comparison)),
    ...unmatchedEphemeralContainers(comparison).flatMap((container) => {
      const rule = comparison.allowlist.containers.find((rule) => hasImage(container, rule));
      return explain(containerField("ephemeralContainers", container), container, rule, comparison);
    }),
  ];
}

/** An ephemeral container may share a `containers` entry, and cannot have its name. */
export function unmatchedEphemeralContainers(comparison: Comparison): Container[] {
  return (comparison.workload.spec.ephemeralContainers ?? []).filter(
    (container) => !comparison.allowlist.containers.some((rule) => containerMatches(container, rule, comparison)),
  );
}

function listDifferences(list: EntryList, comparison: Comparison): string[] {
  const pairs = pairContainers(list, comparison);
  const spare = new Set(comparison.allowlist[list]);
  for (const rule of pairs.values()) spare.delete(rule);

  const unpaired = (comparison.workload.spec[list] ?? []).filter((container) => !pairs.has(container));
  const meant = new Map<Container, ContainerRule>();
  for (const resembles of [isTwin, isNamesake, hasImage]) {
    for (const container of unpaired.slice(0, maxCompared).filter((container) => !meant.has(container))) {
      const rule = closest(
        [...spare].filter((rule) => resembles(container, rule)),
        container,
        comparison,
      );
      if (rule && spare.delete(rule)) meant.set(container, rule);
    }
  }
  return unpaired.flatMap((container) => {
    const field = containerField(list, container);
    const rule = meant.get(container);
    const misnamed = rule && requestedAllowlist(comparison.workload) && !isNamesake(container, rule);
    return [
      ...(misnamed ? [`${field}.name: must be ${printable(rule.entry.name)}, since the pod names its allowlist`] : []),
      ...explain(field, container, rule, comparison),
    ];
  });
}

function explain(
  field: string,
  container: Container,
  rule: ContainerRule | undefined,
  comparison: Comparison,
): string[] {
  if (!rule) return [`${field}: has no entry of its own (image ${printable(container.image)})`];
  return containerDifferences(container, rule, comparison).map((difference) => `${field}.${difference}`);
}

function closest(rules: ContainerRule[], container: Container, comparison: Comparison): ContainerRule | undefined {
  if (rules.length < 2) return rules[0];
  const ranked = rules.map((rule) => ({ rule, count: containerDifferences(container, rule, comparison).length }));
  return ranked.sort((a, b) => a.count - b.count)[0]?.rule;
}

function isNamesake(container: Container, rule: ContainerRule): boolean {
  return container.name === rule.entry.name;
}

function isTwin(container: Container, rule: ContainerRule): boolean {
  return isNamesake(container, rule) && hasImage(container, rule);
}
