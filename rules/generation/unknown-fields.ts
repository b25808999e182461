import { isRecord } from "../documents/values.ts";
import { mismatchesBetween } from "../exact/compare.ts";
import { formatPath, isWithin, type Path, patternOf } from "../exact/path.ts";
import { type Pinned, pinnedFieldsOf } from "../exact/pinned.ts";
import { placesIn } from "../exact/rewrite.ts";
import { fromContainers, type Workload } from "../workload/workload.ts";
import { isRedacted } from "./variation.ts";

/** What cannot be pinned for pods that are known only from events: variables' values, redacted text, and what varied. */
export function unknownFieldsOf(pods: readonly Workload[]): Path[] {
  const firsts = new Map<string, Pinned>();
  const found = pods.flatMap((pod) => {
    // A template and a pod with an injected container are two versions, and not one that varies.
    const containers = JSON.stringify(fromContainers(pod.spec, ({ name }, list) => [`${list} ${name}`]).sort());
    const pinned = pinnedFieldsOf(pod);
    const first = firsts.get(containers) ?? pinned;
    firsts.set(containers, first);
    return [...withheldIn(pinned), ...variedBetween(first, pinned)];
  });
  const paths = [...new Map(found.map((path) => [formatPath(path), path])).values()];
  const patterns = paths.map(patternOf);
  return paths.filter((path) => !isWithin(patternOf(path).slice(0, -1), patterns));
}

function withheldIn(pinned: Pinned): Path[] {
  return placesIn(pinned).flatMap(({ path, value }) => {
    if (typeof value === "string") return isRedacted(value) ? [path] : [];
    if (!isRecord(value) || !path.at(-1)?.isItem) return [];
    if (isRedacted(path.at(-1)?.name ?? "")) return [path.slice(0, -1)];
    return path.at(-2)?.name === "env" && !value.valueFrom ? [[...path, { name: "value" }]] : [];
  });
}

/** The next pod's item will have another name again, so a list that gained or lost one is unknown as a whole. */
function variedBetween(first: Pinned, other: Pinned): Path[] {
  return mismatchesBetween(first, other).map(({ path, pinned, actual }) =>
    path.at(-1)?.isItem && (pinned === undefined || actual === undefined) ? path.slice(0, -1) : path,
  );
}
