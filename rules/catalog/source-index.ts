import { KiB } from "../../schemas/limits.ts";
import type { IndexPart } from "../../schemas/records/catalog.ts";
import { jsonBytes } from "../collections/lists.ts";
import { compareText } from "../text/order.ts";

const partBytes = 384 * KiB;

/** Cuts a listing into parts that each fit a message. Each covers a range, and is true without the others. */
export function indexParts(source: string, paths: Iterable<string>, generation: number): IndexPart[] {
  let last: IndexPart = { source, generation, part: 0, from: "", paths: [] };
  const parts = [last];
  let bytes = 0;
  for (const path of [...paths].sort(compareText)) {
    if (bytes > partBytes) {
      last.to = path;
      last = { source, generation, part: parts.length, from: path, paths: [] };
      parts.push(last);
      bytes = 0;
    }
    last.paths.push(path);
    bytes += jsonBytes(path);
  }
  return parts;
}

/** The newest part that covers a path, if it says that the path did not exist. */
export function partOmitting<Part extends { value: IndexPart }>(parts: Iterable<Part>, path: string): Part | undefined {
  let newest: Part | undefined;
  for (const part of parts) {
    const { from, to, generation } = part.value;
    if (from <= path && (to === undefined || path < to) && generation > (newest?.value.generation ?? 0)) newest = part;
  }
  return newest && !hasSorted(newest.value.paths, path) ? newest : undefined;
}

function hasSorted(paths: readonly string[], path: string): boolean {
  let [low, high] = [0, paths.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((paths[middle] ?? "") < path) low = middle + 1;
    else high = middle;
  }
  return paths[low] === path;
}
