import { canonicalJson } from "../../schemas/canonical-json.ts";
import type { ContainerEntry, WorkloadAllowlist } from "../../schemas/documents/allowlist.ts";
import type { Container } from "../../schemas/kubernetes/workload.ts";
import { type ContainerRule, entryLists } from "../allowlist/compiled.ts";
import { homeOf } from "../allowlist/listed-digests.ts";
import { containerNameOf, secondEntrySuffix } from "../allowlist/second-entry.ts";
import { parseImage } from "../images/reference.ts";
import type { Comparison } from "../matching/container.ts";
import { pairContainers, unmatchedEphemeralContainers } from "../matching/containers.ts";
import { requestedAllowlist, type Workload } from "../workload/workload.ts";
import { containerEntryFor, type Precision } from "./entries.ts";
import type { GenerateOptions } from "./generate.ts";
import { hasRepositoryOf } from "./resemblance.ts";
import { canWiden, widenEntry } from "./widen-entry.ts";

/** Gives each container an entry in `document`, and returns that entry's name. */
export function widenContainers(
  document: WorkloadAllowlist,
  comparison: Comparison,
  precision: Precision,
  options: GenerateOptions,
): Map<Container, string> {
  const { workload, allowlist } = comparison;
  const criteria = document.matchingCriteria;
  const entryNames = new Map<Container, string>();

  function addEntry(entries: ContainerEntry[], container: Container, namesakes: ContainerRule[]): void {
    const entry = newEntry(container, namesakes, comparison, precision, options);
    entries.push(entry);
    if (options.strict && entry.name !== container.name) listDigest(document, entry.name, container);
    entryNames.set(container, entry.name);
  }

  for (const list of entryLists) {
    const pairs = pairContainers(list, comparison);
    const taken = new Set(pairs.values());
    const entries = criteria[list] ?? [];
    for (const container of workload.spec[list] ?? []) {
      entryNames.set(container, pairs.get(container)?.entry.name ?? container.name);
      const fresh = containerEntryFor(container, workload, precision);
      // An entry that fits this pod may still be too narrow for what is now to be free.
      const isOutgrown = isLoosened([list, container.name], precision) && !hasEntry(entries, fresh);
      if (pairs.has(container) && !isOutgrown) continue;

      const namesakes = allowlist[list].filter(({ entry }) => isNamedFor(entry.name, container, workload));
      const free = isOutgrown ? [] : namesakes.filter((rule) => !taken.has(rule));
      const asItIs = free.find((rule) => canWiden(container, rule, comparison));
      const rule = asItIs ?? free.find((rule) => lacksOnlyDigest(container, rule, comparison));
      if (rule && !asItIs) listDigest(document, rule.entry.name, container);
      if (rule) entries[allowlist[list].indexOf(rule)] = widenEntry(container, rule, fresh);
      else addEntry(entries, container, namesakes);
    }
    if (entries.length > 0) criteria[list] = entries;
  }
  for (const container of unmatchedEphemeralContainers(comparison)) addEntry(criteria.containers ?? [], container, []);
  return entryNames;
}

/** A second entry has a name of its own, which a pod that names its allowlist cannot use. */
function isNamedFor(entryName: string, { name }: Container, workload: Workload): boolean {
  return entryName === name || (containerNameOf(entryName) === name && requestedAllowlist(workload) === undefined);
}

/** Whether anything within a container or a volume is to be free. */
export function isLoosened([list, name]: [string, string], { loosened = [] }: Precision): boolean {
  return loosened.some((path) => path[0] === list && (path[1] ?? name) === name);
}

export function hasEntry<Entry>(entries: Entry[] | undefined, entry: Entry): boolean {
  return entries?.some((it) => canonicalJson(it) === canonicalJson(entry)) ?? false;
}

/**
 * Whether an entry that lists digests would do for a container, given one more. A listed digest counts as being from
 * the entry's repository, so one from another must not be listed there.
 */
function lacksOnlyDigest(container: Container, rule: ContainerRule, comparison: Comparison): boolean {
  const { digest } = parseImage(container.image);
  if (digest === undefined || rule.image.digests.size === 0) return false;
  const namesRepository = rule.entry.image !== undefined || homeOf(rule, comparison.allowlist) !== undefined;
  if (namesRepository && !hasRepositoryOf(container, rule, comparison.allowlist)) return false;
  return canWiden(container, { ...rule, image: { digests: new Set([digest]) } }, comparison);
}

function listDigest(document: WorkloadAllowlist, containerName: string, { image }: Container): void {
  const digest = parseImage(image).digest?.replace("sha256:", "");
  if (digest === undefined) return;
  const listed = document.containerImageDigests?.find((it) => it.containerName === containerName);
  if (listed) listed.imageDigests.push(digest);
  else document.containerImageDigests?.push({ containerName, imageDigests: [digest] });
}

/** An entry that pins its image at least as tightly as those that it joins. */
function newEntry(
  container: Container,
  namesakes: ContainerRule[],
  comparison: Comparison,
  precision: Precision,
  options: GenerateOptions,
): ContainerEntry {
  const { workload, allowlist } = comparison;
  const isAnyTag = !precision.strict && !options.strict && namesakes.length > 0 && !namesakes.some(isPinned);
  const free = isAnyTag ? [...precision.free, [undefined, container.name, "image"]] : precision.free;
  const entry = containerEntryFor(container, workload, { ...precision, free });

  // Without a profile of its own, the entry would take the allowlist's.
  if (allowlist.document.matchingCriteria.securityContext?.appArmorProfile) {
    entry.securityContext = { ...entry.securityContext };
    entry.securityContext.appArmorProfile ??= { type: "RuntimeDefault" };
  }
  // Digests are listed by name, and those of the old entry must not gain what the new one grants.
  const withDigests = new Set(allowlist.document.containerImageDigests?.map(({ containerName }) => containerName));
  while (withDigests.has(entry.name) && requestedAllowlist(workload) === undefined) entry.name += secondEntrySuffix;
  return entry;
}

function isPinned({ entry, image: { literal, pattern } }: ContainerRule): boolean {
  if (pattern) return /(?<!\(\??):[^/]*$/.test(entry.image ?? "");
  return !literal || literal.tag !== undefined || literal.digest !== undefined;
}
