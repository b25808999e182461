import type { Matcher } from "../allowlist/patterns.ts";
import { defaultCapabilities } from "../constraints/capabilities.ts";
import { normalPath } from "../matching/volumes.ts";
import {
  capabilityMeanings,
  fieldMeanings,
  hardenings,
  hostPathMeanings,
  type Meaning,
  otherCapability,
  otherHostPath,
} from "./meanings.ts";

/** Nothing, for one that any pod may add and that reaches no further than its container. */
export function capabilityMeaning(name: string): Meaning | undefined {
  return capabilityMeanings.get(name) ?? (defaultCapabilities.includes(name) ? undefined : otherCapability);
}

/** Of a value in a pod's spec. `names` are the fields that lead to it, without the names of items. */
export function fieldMeaning(names: readonly string[], value: unknown): Meaning | undefined {
  return [...settingsAt(names, value), ...names].map((key) => fieldMeanings.get(key)).find(Boolean);
}

/** Whether it is this very value that grants something, so that any other value of the field grants less. */
export function isPrivilege(names: readonly string[], value: unknown): boolean {
  return settingsAt(names, value).some((it) => fieldMeanings.has(it));
}

export function isHardening(names: readonly string[], value: unknown): boolean {
  return settingsAt(names, value).some((it) => hardenings.includes(it));
}

function settingsAt(names: readonly string[], value: unknown): string[] {
  return typeof value === "object" ? [] : [1, 2].map((count) => `${names.slice(-count).join(".")}=${value}`);
}

/** Of a path, or of the gravest that a pattern matches. */
export function hostPathMeaning(mounted: string | Matcher, isWritable: boolean): Meaning {
  const paths =
    typeof mounted === "string" ? [mounted] : [...hostPathMeanings.keys()].flatMap(foldersOf).filter(mounted.test);
  const found = paths.flatMap((path) =>
    meaningsAt(normalPath(path).replace(/^\/var\/run(?=\/|$)/, "/run"), isWritable),
  );
  return found.find(({ reach }) => reach === "node") ?? found[0] ?? otherHostPath[isWritable ? "write" : "read"];
}

/** The nearest row at or above a path says what it is. The rows below it say what else it holds. */
function meaningsAt(path: string, isWritable: boolean): Meaning[] {
  const rows = [...hostPathMeanings];
  const around = rows.find(([it, { isOnlyWhole }]) => it === path || (!isOnlyWhole && path.startsWith(`${it}/`)));
  const within = rows.filter(([it]) => it.startsWith(`${path}/`));
  return [...(around ? [around] : []), ...within].flatMap(([, { read, write }]) => (isWritable && write) || read || []);
}

/** A path and the folders above it, from the top, under both of the names that `/run` has. */
function foldersOf(path: string): string[] {
  const folders = path.split("/").map((_, at, names) => names.slice(0, at + 1).join("/") || "/");
  return path.startsWith("/run/") ? [...folders, ...folders.slice(1).map((it) => `/var${it}`)] : folders;
}
