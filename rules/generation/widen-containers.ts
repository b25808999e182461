import type { ContainerEntry, WorkloadAllowlist } from "../../schemas/allowlist.ts";
import type { Container } from "../../schemas/workload.ts";
import type { ContainerRule } from "../allowlist/compiled.ts";
import type { Comparison } from "../matching/container.ts";
import {
  entryLists,
  pairContainers,
  requestedAllowlist,
  unmatchedEphemeralContainers,
} from "../matching/containers.ts";
import { parseImage } from "../workload/image.ts";
import { containerEntryFor } from "./entries.ts";
import { canWiden, widenEntry } from "./widen-entry.ts";

/** Gives each container an entry in `document`, and returns that entry's name. */
export function widenContainers(
  document: WorkloadAllowlist,
  comparison: Comparison,
  pinImages: boolean,
): Map<Container, string> {
  const { workload, allowlist } = comparison;
  const criteria = document.matchingCriteria;
  const entryNames = new Map<Container, string>();

  function addEntry(entries: ContainerEntry[], container: Container, namesakes: ContainerRule[]): void {
    const entry = newEntry(container, namesakes, comparison, pinImages);
    entries.push(entry);
    entryNames.set(container, entry.name);
  }

  for (const list of entryLists) {
    const pairs = pairContainers(list, comparison);
    const taken = new Set(pairs.values());
    const entries = criteria[list] ?? [];
    for (const container of workload.spec[list] ?? []) {
      entryNames.set(container, pairs.get(container)?.entry.name ?? container.name);
      if (pairs.has(container)) continue;

      const namesakes = allowlist[list].filter(({ entry }) => entry.name === container.name);
      const free = namesakes.filter((rule) => !taken.has(rule));
      const asItIs = free.find((rule) => canWiden(container, rule, comparison));
      const rule = asItIs ?? free.find((rule) => lacksOnlyDigest(container, rule, comparison));
      if (rule && !asItIs) listDigest(document, container);
      if (rule) entries[allowlist[list].indexOf(rule)] = widenEntry(container, rule);
      else addEntry(entries, container, namesakes);
    }
    if (entries.length > 0) criteria[list] = entries;
  }
  for (const container of unmatchedEphemeralContainers(comparison)) addEntry(criteria.containers ?? [], container, []);
  return entryNames;
}

/** Whether an entry that lists digests would do for a container, given one more. */
function lacksOnlyDigest(container: Container, rule: ContainerRule, comparison: Comparison): boolean {
  const { digest } = parseImage(container.image);
  if (digest === undefined || rule.image.digests.size === 0) return false;
  return canWiden(container, { ...rule, image: { digests: new Set([digest]) } }, comparison);
}

function listDigest({ containerImageDigests = [] }: WorkloadAllowlist, { name, image }: Container): void {
  const { digest = "" } = parseImage(image);
  containerImageDigests
    .find(({ containerName }) => containerName === name)
    ?.imageDigests.push(digest.replace("sha256:", ""));
}

/** An entry that pins its image at least as tightly as those that it joins. */
function newEntry(
  container: Container,
  namesakes: ContainerRule[],
  comparison: Comparison,
  pinImages: boolean,
): ContainerEntry {
  const { workload, allowlist } = comparison;
  const { strict, patterns } = allowlist.terms;
  const entry = containerEntryFor(container, workload, {
    strict,
    patterns,
    pinImages: strict || pinImages || namesakes.some(isPinned),
  });

  // Without a profile of its own, the entry would take the allowlist's.
  if (allowlist.document.matchingCriteria.securityContext?.appArmorProfile) {
    entry.securityContext = { ...entry.securityContext };
    entry.securityContext.appArmorProfile ??= { type: "RuntimeDefault" };
  }
  // Digests are listed by name, and those of the old entry must not gain what the new one grants.
  const withDigests = new Set(allowlist.document.containerImageDigests?.map(({ containerName }) => containerName));
  while (withDigests.has(entry.name) && requestedAllowlist(workload) === undefined) entry.name += "-new";
  return entry;
}

function isPinned({ entry, image: { literal, pattern } }: ContainerRule): boolean {
  if (pattern) return /(?<!\(\??):[^/]*$/.test(entry.image ?? "");
  return !literal || literal.tag !== undefined || literal.digest !== undefined;
}
