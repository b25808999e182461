import { posix } from "node:path";
import { itemsAt, textAt, valueAt } from "../documents/values.ts";
import type { Mismatch } from "../exact/compare.ts";
import { isWithin, patternOf } from "../exact/path.ts";
import { parseImage } from "../images/reference.ts";
import { printable } from "../text/printable.ts";
import { defaultRedactor, redactedMark } from "../text/redaction.ts";
import { addedCapability } from "../workload/capabilities.ts";
import type { Gain } from "./gain.ts";
import { otherImage } from "./images.ts";
import { commandFields, otherArgument, otherCommand, otherValue, reorderedArguments } from "./invocation.ts";
import { fieldGain, less } from "./pinned-fields.ts";
import { addedCapabilityGains, keptCapabilityGains } from "./security.ts";

/** A container as two versions pin it. */
export interface PinnedPair {
  now: unknown;
  before: unknown;
}

const capabilities = ["securityContext", "capabilities"];

/** The lists that are judged whole, since one item more moves all that follow it. */
const wordLists: [field: string[], gainsIn: (now: unknown[], before: unknown[]) => Gain[]][] = [
  ...commandFields.map((field): (typeof wordLists)[number] => [field.split("."), (now) => commandGains(field, now)]),
  [["args"], argumentGains],
  [[...capabilities, "add"], addGains],
  [[...capabilities, "drop"], dropGains],
];

/** What differences in one container come to. Their paths start at the container. */
export function pinnedContainerGains(
  mismatches: readonly Mismatch[],
  pair: PinnedPair,
  hasOwnProfile: boolean,
): Gain[] {
  const isIn = (field: string[], { path }: Mismatch) => isWithin(patternOf(path), [field]);
  const inLists = wordLists.flatMap(([field, gainsIn]) =>
    mismatches.some((it) => isIn(field, it)) ? gainsIn(itemsAt(pair.now, field), itemsAt(pair.before, field)) : [],
  );
  const others = mismatches.filter((it) => !wordLists.some(([field]) => isIn(field, it)));
  return [...inLists, ...others.map((it) => gainOf(it, pair, hasOwnProfile))];
}

function gainOf(mismatch: Mismatch, pair: PinnedPair, hasOwnProfile: boolean): Gain {
  const { path, pinned, actual } = mismatch;
  const [field, item] = patternOf(path);
  if (field === undefined) return less("be left out", ["name"]);
  if (field === "image" && typeof actual === "string") {
    const image = parseImage(actual);
    const isSame = typeof pinned === "string" && parseImage(pinned).canonical === image.canonical;
    return otherImage(image, isSame ? "same" : pair.before === undefined ? "first" : "other");
  }
  if (field === "env") return variableGain(item, pair);
  if (field === "envFrom") return { ...fieldGain(mismatch), gravity: "version" };
  if (field === "volumeMounts" && path.length === 2 && actual === undefined) return droppedMount(item ?? "", pair.now);
  return fieldGain(mismatch, hasOwnProfile);
}

/** A word that is pinned by its hash is a credential. */
function shown(words: unknown[]): string[] {
  return defaultRedactor.arguments(words.map((it) => (typeof it === "string" ? it : redactedMark)));
}

function commandGains(field: string, now: unknown[]): Gain[] {
  if (now.length > 0 || field === "command") return [otherCommand(field, shown(now))];
  return [less(`go without the command of its ${field.replace(".exec.command", "")}`, field.split("."))];
}

function argumentGains(now: unknown[], before: unknown[]): Gain[] {
  const onlyIn = (words: unknown[], others: unknown[]) => {
    const known = new Set(others.map((it) => JSON.stringify(it)));
    return shown(words).filter((_, at) => !known.has(JSON.stringify(words[at])));
  };
  const added = onlyIn(now, before).map(otherArgument);
  // A script that gives way to another need not be named.
  const dropped = onlyIn(before, now).filter((word) => !otherArgument(word).listing || !added.some((it) => it.listing));
  const gains = [
    ...added,
    ...dropped.map((word) => less(`go without the argument "${printable(word)}"`, ["args", word])),
  ];
  return gains.length > 0 ? gains : [reorderedArguments(shown(now))];
}

function addGains(...lists: [now: unknown[], before: unknown[]]): Gain[] {
  const [now = new Set<string>(), before = new Set<string>()] = lists.map(
    (it) => new Set(shown(it).map(addedCapability)),
  );
  const dropped = [...before].filter((name) => !now.has(name));
  const gains = [
    ...addedCapabilityGains(now, before),
    ...dropped.map((name) => less(`go without the capability ${printable(name)}`, [...capabilities, name])),
  ];
  return gains.length > 0 ? gains : [less("list the capabilities that it adds in another way", capabilities)];
}

function dropGains(now: unknown[], before: unknown[]): Gain[] {
  const gains = keptCapabilityGains(shown(now), shown(before));
  return gains.length > 0
    ? gains
    : [less(`drop the capabilities ${printable(shown(now).join(", "), 1000)}`, capabilities)];
}

function variableGain(name: string | undefined, pair: PinnedPair): Gain {
  if (name === undefined) return { gravity: "version", may: "set its variables in another order" };
  const [now, before] = [pair.now, pair.before].map((it) => itemNamed(name, it, "env"));
  const [variable, source] = [`the variable ${printable(name, 1024)}`, valueAt(now, ["valueFrom"])];
  if (now === undefined) return less(`go without ${variable}`, ["env", name, "name"]);
  if (source !== undefined)
    return { gravity: "version", may: `take ${variable} from ${printable(JSON.stringify(source), 600)}` };
  return before === undefined ? { gravity: "version", may: `set ${variable}` } : otherValue(name);
}

export function itemNamed(name: string, parent: unknown, list: string): unknown {
  return itemsAt(parent, [list]).find((it) => textAt(it, ["name"]) === name);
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
