import { append } from "../collections/lists.ts";
import { isRecord } from "../documents/values.ts";
import type { Mismatch } from "../exact/compare.ts";
import { isWithin, patternOf } from "../exact/path.ts";
import type { Pinned } from "../exact/pinned.ts";
import { placesIn } from "../exact/rewrite.ts";
import { containerLists } from "../workload/workload.ts";
import type { Budget } from "./budget.ts";
import { addedContainer } from "./containers.ts";
import type { Gain } from "./gain.ts";
import { itemNamed, pinnedContainerGains } from "./pinned-container.ts";
import { fieldGain } from "./pinned-fields.ts";

/** What the differences between two pinned pods come to. Each gives at least one gain. */
export function pinnedPodGains(mismatches: Mismatch[], version: Pinned, old: Pinned, budget: Budget): Gain[] {
  const places = mismatches.some(isAddedItem) ? placesIn(version) : [];
  const text = JSON.stringify(old);
  budget.spend(mismatches.length * (20 + ((places.length + (text.length >> 6)) >> 2)));
  const hasOwnProfile = text.includes('"Localhost"');

  const [gains, byContainer] = [[] as Gain[], new Map<string, Mismatch[]>()];
  for (const mismatch of mismatches) {
    const [list, name] = patternOf(mismatch.path);
    const parts = isAddedItem(mismatch) ? valuesIn(mismatch, places) : [mismatch];
    if (name === undefined || !containerLists.some((it) => it === list)) {
      gains.push(...parts.map((it) => fieldGain(it, hasOwnProfile)));
      continue;
    }
    if (isAddedItem(mismatch) && mismatch.path.length === 2) gains.push({ ...addedContainer, container: name });
    for (const part of parts) append(byContainer, `${list} ${name}`, part);
  }
  for (const found of byContainer.values()) {
    const [list = "", name = ""] = patternOf(found[0]?.path ?? []);
    const [now, before] = [version, old].map((it) => itemNamed(name, it, list));
    const within = found.map((it) => ({ ...it, path: it.path.slice(2) }));
    // Each argument and variable of a new container would only be noise.
    for (const gain of pinnedContainerGains(within, { now, before }, hasOwnProfile))
      if (before !== undefined || gain.gravity !== "version") gains.push({ ...gain, container: name });
  }
  return gains;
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
