import type { WorkloadAllowlist } from "../../schemas/documents/allowlist.ts";
import { annotation } from "../../schemas/kubernetes/markers.ts";
import { isRecord } from "../documents/values.ts";
import { writeCompactly } from "../documents/write.ts";
import { hashOf } from "../exact/compare.ts";
import { formatPath, isWithin, type Path, type PathPattern, patternOf, splitPaths } from "../exact/path.ts";
import { normalized, type Pinned, pinnedFieldsOf, sidecarPartOf } from "../exact/pinned.ts";
import { isDriverOption, isValueOfVariable, placesIn, redactedAt, rewrite } from "../exact/rewrite.ts";
import { compareText, unique } from "../text/order.ts";
import { redactorOf, type Workload } from "../workload/workload.ts";

interface Pinning {
  free: readonly PathPattern[];
  isSidecar?: boolean;
  /** Pin every variable by a hash, and not only the credentials. */
  hidesValues?: boolean;
}

/** The version that an exact allowlist pins for a workload. */
export function versionFor(workload: Workload, { free, isSidecar, hidesValues }: Pinning): Pinned {
  const whole = pinnedFieldsOf(workload);
  const version = rewrite(isSidecar ? sidecarPartOf(whole) : whole, (place) => {
    const [{ path, value }, names] = [place, patternOf(place.path)];
    const isInjected = names.length === 4 && names[2] === "env" && workload.injectedEnv?.has(names[3] ?? "");
    if (isInjected || isWithin(names, free)) return undefined;
    if (typeof value !== "string") return value;
    const isHidden = hidesValues && (isValueOfVariable(path) || isDriverOption(path));
    return isHidden || redactedAt(place, value, redactorOf(workload)) !== value ? hashOf(value) : value;
  });
  return normalized(version);
}

/** The fields of a workload that a pattern names. An item may be given by its position, too. */
export function fieldsNamed(pattern: PathPattern, workload: Workload): Path[] {
  // An empty value is not pinned as such, and is the usual placeholder in a chart.
  const places = placesIn(pinnedFieldsOf(workload)).flatMap((place) =>
    place.path.at(-2)?.name === "env" && isRecord(place.value) && Object.keys(place.value).length === 1
      ? [place, { path: [...place.path, { name: "value" }], value: "", parent: place.value }]
      : place,
  );
  let found: Path[] = [[]];
  for (const [depth, name] of pattern.entries()) {
    const parents = new Set(found.map(formatPath));
    const children = places.filter(
      ({ path }) => path.length === depth + 1 && parents.has(formatPath(path.slice(0, -1))),
    );
    const named = children.filter(({ path }) => name === undefined || path[depth]?.name === name);
    const placed = children.filter(({ parent, value }) => Array.isArray(parent) && parent[Number(name)] === value);
    found = (named.length > 0 ? named : placed).map(({ path }) => path);
  }
  return found;
}

/** Sets the versions that a document pins, and adds to what it leaves free. */
export function pin({ metadata }: WorkloadAllowlist, versions: readonly Pinned[], free: readonly Path[] = []): void {
  const known = splitPaths(metadata.annotations?.[annotation.free] ?? "");
  const listed = unique([...known, ...free.map(formatPath)]);
  metadata.annotations = {
    ...metadata.annotations,
    ...(listed.length > known.length && { [annotation.free]: `${listed.join("\n")}\n` }),
    [annotation.exact]: unique(versions.map((it) => writeCompactly(inReadingOrder(it)))).join("---\n"),
  };
}

const [first, last] = [
  ["name", "image", "command", "args", "mountPath"],
  ["initContainers", "containers", "ephemeralContainers", "volumes"],
];

/** The API server orders fields in its own way, and a template and its pod must give the same text. */
function inReadingOrder(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(inReadingOrder);
  if (!isRecord(value)) return value;
  const rank = (name: string) => (first.includes(name) ? first.indexOf(name) - first.length : last.indexOf(name) + 1);
  const names = Object.keys(value).sort((a, b) => rank(a) - rank(b) || compareText(a, b));
  return Object.fromEntries(names.map((name) => [name, inReadingOrder(value[name])]));
}
