import type { ContainerRule } from "../allowlist/compiled.ts";
import type { TextMatcher } from "../allowlist/patterns.ts";
import { append } from "../collections/lists.ts";
import { isRecord, textAt } from "../documents/values.ts";
import type { Mismatch } from "../exact/compare.ts";
import { isWithin, patternOf } from "../exact/path.ts";
import type { Pinned } from "../exact/pinned.ts";
import { placesIn } from "../exact/rewrite.ts";
import { parseImage } from "../images/reference.ts";
import { containerLists } from "../workload/workload.ts";
import { addedContainer } from "./containers.ts";
import type { Gain, Versions } from "./gain.ts";
import { pinnedContainerGains } from "./pinned-container.ts";
import { fieldGain, itemNamed } from "./pinned-fields.ts";
import { literalOf } from "./texts.ts";
import { standInText } from "./words.ts";

/** What the differences between two pinned pods come to. Each gives at least one gain. */
export function pinnedPodGains(
  mismatches: Mismatch[],
  version: Pinned,
  old: Pinned,
  { next, budget }: Versions,
): Gain[] {
  const places = mismatches.some(isAddedItem) ? placesIn(version) : [];
  const text = JSON.stringify(old);
  budget.spend(mismatches.length * (20 + ((places.length + (text.length >> 6)) >> 2)));
  const hasOwnProfile = text.includes('"Localhost"');

  const gains: Gain[] = [];
  const byContainer = new Map<string, Mismatch[]>();
  for (const mismatch of mismatches) {
    const [list, name] = patternOf(mismatch.path);
    const parts = isAddedItem(mismatch) ? valuesIn(mismatch, places) : [mismatch];
    budget.spend(50 * parts.length);
    if (name === undefined || !containerLists.some((it) => it === list)) {
      for (const part of parts) gains.push(fieldGain(part, hasOwnProfile));
      continue;
    }
    if (isAddedItem(mismatch) && mismatch.path.length === 2) gains.push({ ...addedContainer, container: name });
    for (const part of parts) append(byContainer, `${list} ${name}`, part);
  }
  for (const found of byContainer.values()) {
    const [list = "", name = ""] = patternOf(found[0]?.path ?? []);
    const [now, before] = [version, old].map((it) => itemNamed(name, it, list));
    const within = found.map((it) => ({ ...it, path: it.path.slice(2) }));
    const entries = next[list === "initContainers" ? list : "containers"];
    // A pod with no label may give a container any entry of its list that has its image.
    const hasOpenPatterns = entries.some((rule) => mayHaveImage(now, rule) && rule.argsInOrder.some(isOpen));
    budget.spend(entries.reduce((steps, { argsInOrder }) => steps + 10 + argsInOrder.length, 0));
    // Each argument and variable of a new container would only be noise.
    for (const gain of pinnedContainerGains(within, { now, before, hasOwnProfile, hasOpenPatterns, budget }))
      if (before !== undefined || gain.gravity !== "version") gains.push({ ...gain, container: name });
  }
  return gains;
}

function mayHaveImage(container: unknown, rule: ContainerRule): boolean {
  const image = textAt(container, ["image"]);
  return (
    image === undefined ||
    rule.image.digests.size > 0 ||
    !rule.image.literal ||
    rule.image.literal.canonical === parseImage(image).canonical
  );
}

function isOpen(word: TextMatcher): boolean {
  return (literalOf(word) ?? standInText(word)) === undefined;
}

function isAddedItem({ pinned, actual }: Mismatch): boolean {
  return pinned === undefined && isRecord(actual) && !("sha256" in actual);
}

/** Each value in an item that is new as a whole. */
function valuesIn(item: Mismatch, places: ReturnType<typeof placesIn>): Mismatch[] {
  const isLeaf = (value: unknown) => typeof value !== "object" || Object.keys(value ?? {}).length === 0;
  const within = places.filter(({ path, value }) => isLeaf(value) && isWithin(patternOf(path), [patternOf(item.path)]));
  return within.length > 0
    ? within.map(({ path, value }) => ({ path: [...path], pinned: undefined, actual: value }))
    : [item];
}
