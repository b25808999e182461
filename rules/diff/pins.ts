import { canonicalJson } from "../../schemas/canonical-json.ts";
import { annotation } from "../../schemas/kubernetes/markers.ts";
import type { Allowlist } from "../allowlist/compiled.ts";
import { hashOf, isFree, type Mismatch, mismatchesBetween } from "../exact/compare.ts";
import { isWithin, patternOf, splitPaths } from "../exact/path.ts";
import type { Pinned } from "../exact/pinned.ts";
import { printable } from "../text/printable.ts";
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
        const mismatches = mismatchesBetween(old, version).filter((it) => !isExcused(it, versions));
        return pinnedPodGains(mismatches, version, old, budget);
      };
      return leastOf(olds, gainsOver) ?? [];
    })
    .filter((gains) => gains.length > 0);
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
