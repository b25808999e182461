import { type CdiSpec, type CdiVersion, cdiVersions, type Edits } from "../../schemas/documents/cdi.ts";
import type { FieldPath } from "../../schemas/problem.ts";
import { valueAt } from "../documents/values.ts";

/** A spec, which may be unfinished. */
type Draft = Partial<Pick<CdiSpec, "kind" | "annotations" | "devices" | "containerEdits">>;

interface Feature {
  path: FieldPath;
  since: CdiVersion;
}

/** The spec's shared edits, and then each device's. */
export function editsIn({ containerEdits, devices = [] }: Draft): { edits: Edits; at: FieldPath }[] {
  return [
    { edits: containerEdits ?? {}, at: ["containerEdits"] },
    ...devices.map((device, position) => ({
      edits: device.containerEdits,
      at: ["devices", position, "containerEdits"],
    })),
  ];
}

/** Each use of something that the first version lacks. */
export function* featuresOf(spec: Draft): Iterable<Feature> {
  if (spec.kind?.split("/")[1]?.includes(".")) yield { path: ["kind"], since: "0.6.0" };
  if (isUsed(spec.annotations)) yield { path: ["annotations"], since: "0.6.0" };
  for (const [at, { name, annotations }] of spec.devices?.entries() ?? []) {
    if (/^\d/.test(name)) yield { path: ["devices", at, "name"], since: "0.5.0" };
    if (isUsed(annotations)) yield { path: ["devices", at, "annotations"], since: "0.6.0" };
  }
  for (const { edits, at } of editsIn(spec)) {
    const uses: [CdiVersion, ...PropertyKey[]][] = [
      ...(edits.mounts ?? []).map((_, position) => use("0.4.0", "mounts", position, "type")),
      ...(edits.deviceNodes ?? []).map((_, position) => use("0.5.0", "deviceNodes", position, "hostPath")),
      use("0.7.0", "additionalGids"),
      use("0.7.0", "intelRdt"),
      use("1.1.0", "intelRdt", "schemata"),
      use("1.1.0", "intelRdt", "enableMonitoring"),
      use("1.1.0", "netDevices"),
      use("1.2.0", "deviceCgroupRules"),
    ];
    for (const [since, ...path] of uses) if (isUsed(valueAt(edits, path))) yield { path: [...at, ...path], since };
  }
}

export function minVersionFor(spec: Draft): CdiVersion {
  const needed = new Set([...featuresOf(spec)].map(({ since }) => since));
  return cdiVersions.findLast((version) => needed.has(version)) ?? cdiVersions[0];
}

export function isBefore(a: CdiVersion, b: CdiVersion): boolean {
  return cdiVersions.indexOf(a) < cdiVersions.indexOf(b);
}

/** As in Go, where an empty value is the same as none. */
export function isUsed(value: unknown): boolean {
  return typeof value === "object" && value !== null
    ? Object.values(value).some((it) => it !== undefined)
    : Boolean(value);
}

function use(since: CdiVersion, ...path: PropertyKey[]): [CdiVersion, ...PropertyKey[]] {
  return [since, ...path];
}
