import { canonicalJson } from "../../schemas/canonical-json.ts";
import { annotation } from "../../schemas/kubernetes/markers.ts";
import { type Allowlist, entryLists } from "../allowlist/compiled.ts";
import { isRecord, itemsAt, textAt } from "../documents/values.ts";
import { hashOf, isFree, type Mismatch, mismatchesBetween } from "../exact/compare.ts";
import { isWithin, patternOf, splitPaths } from "../exact/path.ts";
import type { Pinned } from "../exact/pinned.ts";
import { parseImage } from "../images/reference.ts";
import { printable } from "../text/printable.ts";
import { renamedFrom } from "./containers.ts";
import { type Gain, leastOf, type Versions } from "./gain.ts";
import { pinnedPodGains } from "./pinned-pod.ts";

export function freeFieldGains({ next, previous, budget }: Versions): Gain[] {
  if (!next.pins || (previous && !previous.pins)) return [];
  const [before, written] = [previous?.pins?.free ?? [], freeFieldsOf(next)];
  budget.spend((next.pins.free.length * before.length) >> 3);
  return next.pins.free.flatMap((path, at): Gain | [] =>
    isWithin(path, before)
      ? []
      : { gravity: "code", may: `have any value in ${printable(written[at] ?? "", 400)}`, since: "that field is free" },
  );
}

function freeFieldsOf({ document }: Allowlist): string[] {
  return splitPaths(document.metadata.annotations?.[annotation.free] ?? "");
}

/** For each pod that an allowlist newly pins, how it differs from the nearest that was pinned before. */
export function pinnedVersionGains(versions: Versions): Gain[][] {
  const { next, previous, budget } = versions;
  if (!next.pins || (previous && !previous.pins)) return [];
  const olds = previous?.pins?.versions ?? [{}];
  const sizes = new Map(olds.map((it) => [it, canonicalJson(it).length]));
  const known = new Set(olds.map(canonicalJson));
  return next.pins.versions
    .filter((version) => !known.has(canonicalJson(version)))
    .map((version) => {
      const size = canonicalJson(version).length;
      const gainsOver = (old: Pinned) => {
        budget.spend((size + (sizes.get(old) ?? 0)) >> 3);
        const { pod, gains } = withNamesOf(version, old);
        const mismatches = mismatchesBetween(pod, version).filter((it) => !isExcused(it, versions));
        return [...gains, ...pinnedPodGains(mismatches, version, pod, versions)];
      };
      return leastOf(olds, gainsOver) ?? [];
    })
    .filter((gains) => gains.length > 0);
}

/** The old pod, in which a container that has gone has the name of a new one from its repository. */
function withNamesOf(version: Pinned, old: Pinned): { pod: Pinned; gains: Gain[] } {
  const [pod, gains]: [Pinned, Gain[]] = [{ ...old }, []];
  const nameOf = (container: unknown) => textAt(container, ["name"]) ?? "";
  const repositoryOf = (container: unknown) => parseImage(textAt(container, ["image"]) ?? "").canonical;
  for (const list of entryLists.filter((it) => it in old)) {
    const [now, before] = [itemsAt(version, [list]), itemsAt(old, [list])];
    const [newNames, oldNames] = [new Set(now.map(nameOf)), new Set(before.map(nameOf))];
    const added = new Map(now.filter((it) => !oldNames.has(nameOf(it))).map((it) => [repositoryOf(it), nameOf(it)]));
    pod[list] = before.map((container) => {
      const name = newNames.has(nameOf(container)) ? undefined : added.get(repositoryOf(container));
      if (name === undefined || !isRecord(container)) return container;
      added.delete(repositoryOf(container));
      gains.push({ ...renamedFrom(nameOf(container)), container: name });
      return { ...container, name };
    });
  }
  return { pod, gains };
}

function isExcused(mismatch: Mismatch, { next, previous, budget }: Versions): boolean {
  const { path, pinned, actual } = mismatch;
  if (typeof pinned === "string" && canonicalJson(hashOf(pinned)) === canonicalJson(actual)) return true;
  const [names, now, before] = [patternOf(path), next.pins?.free ?? [], previous?.pins?.free ?? []];
  budget.spend((now.length + before.length) >> 3);
  // A field that is newly free is a gain by itself.
  if (!isWithin(names, before)) return isWithin(names, now);
  // The old version has this item at one place among the others, and the new one takes it at any.
  const isUnplaced = actual === undefined && ["env", "initContainers"].includes(names.at(-2) ?? "");
  return isFree(mismatch, before) && !(isUnplaced && isWithin(names, now) && !isWithin(names.slice(0, -1), before));
}
