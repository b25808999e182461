import { posix } from "node:path";
import { itemsAt, textAt } from "../documents/values.ts";
import type { Mismatch } from "../exact/compare.ts";
import { isWithin, patternOf } from "../exact/path.ts";
import { parseImage } from "../images/reference.ts";
import { printable } from "../text/printable.ts";
import type { Gain } from "./gain.ts";
import { otherImage } from "./images.ts";
import { fieldGain, less, type PinnedPair } from "./pinned-fields.ts";
import { pinnedVariableGain } from "./pinned-variables.ts";
import { wordLists } from "./pinned-words.ts";

/** What differences in one container come to. Their paths start at the container. */
export function pinnedContainerGains(mismatches: readonly Mismatch[], pair: PinnedPair): Gain[] {
  const isIn = (field: string[], { path }: Mismatch) => isWithin(patternOf(path), [field]);
  const inLists = wordLists.flatMap(([field, gainsIn]) =>
    mismatches.some((it) => isIn(field, it))
      ? gainsIn(itemsAt(pair.now, field), itemsAt(pair.before, field), pair)
      : [],
  );
  const others = mismatches.filter((it) => !wordLists.some(([field]) => isIn(field, it)));
  return [...inLists, ...others.map((it) => gainOf(it, pair))];
}

function gainOf(mismatch: Mismatch, pair: PinnedPair): Gain {
  const { path, pinned, actual } = mismatch;
  const [field, item, setting] = patternOf(path);
  if (field === undefined) return less("be left out", ["name"]);
  if (field === "image" && typeof actual === "string") {
    const image = parseImage(actual);
    const isSame = typeof pinned === "string" && parseImage(pinned).canonical === image.canonical;
    return otherImage(image, isSame ? "same" : pair.before === undefined ? "first" : "other");
  }
  if (field === "env" || field === "envFrom") return pinnedVariableGain(mismatch, pair);
  if (field === "volumeMounts" && path.length === 2 && actual === undefined) return droppedMount(item ?? "", pair.now);
  const gain = fieldGain(mismatch, pair.hasOwnProfile);
  // These only describe a port. It is `hostPort`, `hostIP` and `protocol` that open one.
  return field === "ports" && ["name", "containerPort"].includes(setting ?? "")
    ? { ...gain, gravity: "version" }
    : gain;
}

/** Without a mount that lay over another, the container reaches what was hidden or protected there. */
function droppedMount(mountPath: string, container: unknown): Gain {
  const may = `go without its mount at ${printable(mountPath, 1024)}`;
  const folderOf = (path = "") => posix.join("/", path, "/").replace(/^\/var\/run\//, "/run/");
  const isUncovering = itemsAt(container, ["volumeMounts"]).some((it) =>
    folderOf(mountPath).startsWith(folderOf(textAt(it, ["mountPath"]))),
  );
  if (!isUncovering) return less(may, ["volumeMounts", mountPath, "name"]);
  return { gravity: "host", may, since: "that covered a part of another mount" };
}
