import { type Allowlist, entryLists } from "../allowlist/compiled.ts";
import { isRecord } from "../documents/values.ts";
import { type Field, fieldIn, podFields } from "../exact/fields.ts";
import { itemName } from "../exact/path.ts";
import { type Pinned, pinnedFieldsOf, sidecarPartOf } from "../exact/pinned.ts";
import { parseImage } from "../images/reference.ts";
import { fromContainers, type Workload } from "../workload/workload.ts";
import type { AdmittedValues, PodField } from "./field-index.ts";

// This follows `matchesPins`: whatever that excuses is left out here, or admits anything.

const [pins, images] = ["pins", "pinnedImages"];
const isContainerList = (name: string | undefined) => entryLists.some((list) => list === name);

/** Tells an index what an allowlist pins. */
export function addPins(allowlist: Allowlist, admitted: AdmittedValues): void {
  const { free = [[]], versions = [] } = allowlist.pins ?? {};
  for (const pattern of free) {
    // An image has no part in its container's outline, so `--any-tag` leaves that as sharp as it was.
    if (!isContainerList(pattern[0]) || pattern[2] !== "image") admitted.anything([pins, ...pattern]);
    admitted.anything([images, ...pattern]);
  }
  for (const version of versions)
    walk(version, {
      value: admitted.value,
      outline: admitted.value,
      hash: admitted.hash,
      image(path, image) {
        if (typeof image === "string" && parseImage(image).digest !== "") admitted.value(path, pulled(image));
        else admitted.anything(path);
      },
    });
  for (const list of allowlist.pins ? entryLists : [])
    for (const { entry, image } of allowlist[list])
      for (const digest of image.digests) admitted.value([images, list, entry.name, "image"], digest);
}

/** What a pod has in the same fields. */
export function pinnedFieldsToFind(workload: Workload, isSidecar: boolean): PodField[] {
  const isInjected = (name = "") => workload.injectedEnv?.has(name) ?? false;
  const hasInjected = fromContainers(workload.spec, ({ env = [] }) => env).some(({ name }) => isInjected(name));
  const fields: PodField[] = [];
  const add = (path: readonly string[], value: string) => {
    if (path[3] !== "env" || !isInjected(path[4])) fields.push({ path, value });
  };
  const whole = pinnedFieldsOf(workload);
  walk(isSidecar ? sidecarPartOf(whole) : whole, {
    value: add,
    outline: hasInjected ? () => {} : add,
    hash: () => {},
    image: (path, image) => typeof image === "string" && add(path, pulled(image)),
  });
  return fields;
}

interface Visitor extends Pick<AdmittedValues, "value" | "hash"> {
  /** A mapping's fields, or a list's length. It tells a pod that lacks something from one that has it. */
  outline(path: readonly string[], outline: string): void;
  image(path: readonly string[], image: unknown): void;
}

function walk(version: Pinned, visitor: Visitor): void {
  function visit(value: unknown, field: Field, path: string[]): void {
    if (Array.isArray(value)) {
      visitor.outline(path, `[${value.length}]`);
      for (const [at, item] of value.entries()) visit(item, field, [...path, itemName(item, at, field)]);
    } else if (!isRecord(value)) visitor.value(path, String(value));
    else {
      if (typeof value.sha256 === "string") visitor.hash(path, value.sha256);
      const isPassedOver = (name: string) =>
        value[name] === undefined ||
        name === (path.length === 1 ? "ephemeralContainers" : path.length === 3 && "image");
      const names = Object.keys(value).filter((name) => !isPassedOver(name));
      visitor.outline(path, `{${names.sort()}}`);
      for (const name of names) visit(value[name], fieldIn(field, name), [...path, name]);
      if (path.length === 3 && isContainerList(path[1]))
        visitor.image([images, ...path.slice(1), "image"], value.image);
    }
  }
  visit(version, podFields, [pins]);
}

/** Equal for two images that a runtime would take for the same. */
function pulled(image: string): string {
  const { canonical, tag = "latest", digest } = parseImage(image);
  return digest ?? `${canonical}:${tag}`;
}
