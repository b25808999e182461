import { isRecord } from "../documents/values.ts";
import { printable } from "../text/printable.ts";
import { defaultRedactor, redactedMark } from "../text/redaction.ts";
import { addedCapability } from "../workload/capabilities.ts";
import { commandFields, otherArgument, otherCommand, wholeArguments } from "./commands.ts";
import type { Gain } from "./gain.ts";
import { less, type PinnedPair } from "./pinned-fields.ts";
import { addedCapabilityGains, keptCapabilityGains } from "./security.ts";

type WordList = [field: string[], gainsIn: (now: unknown[], before: unknown[], pair: PinnedPair) => Gain[]];

const capabilities = ["securityContext", "capabilities"];

/** A container's lists that are judged whole, since one item more moves all that follow it. */
export const wordLists: WordList[] = [
  ...commandFields.map((field): WordList => [field.split("."), (now) => commandGains(field, now)]),
  [["args"], argumentGains],
  [[...capabilities, "add"], addGains],
  [[...capabilities, "drop"], dropGains],
];

/** A word that is pinned by its hash has a credential. */
function shown(words: unknown[]): string[] {
  return defaultRedactor.arguments(words.map((it) => (typeof it === "string" ? it : redactedMark)));
}

function commandGains(field: string, now: unknown[]): Gain[] {
  const path = field.split(".");
  if (now.length === 0 && field !== "command")
    return [less(`go without the command of its ${field.replace(".exec.command", "")}`, path)];
  // Of a word that is pinned by its hash, `matchingCriteria` shows more.
  return [{ ...otherCommand(field, shown(now)), fields: now.some(isRecord) ? [path] : undefined }];
}

function argumentGains(now: unknown[], before: unknown[], { hasOpenPatterns }: PinnedPair): Gain[] {
  const [added, kept] = partitioned(now, before);
  const [dropped, keptBefore] = partitioned(before, now);
  const gains = added.map(({ word, isHash }) => (isHash ? hashedArgument(hasOpenPatterns) : otherArgument(word)));
  // A script that gives way to another need not be named.
  const named = dropped.filter(
    ({ word, isHash }) => !isHash && !(otherArgument(word).listing && gains.some((it) => it.listing)),
  );
  const omissions = named.map(({ word }) => less(`go without the argument "${printable(word)}"`, ["args", word]));
  // What a value means depends on the flag before it.
  const needsContext =
    gains.length + omissions.length === 0 ||
    kept.map(({ key }) => key).join() !== keptBefore.map(({ key }) => key).join() ||
    added.some(
      ({ word, isHash }) => now.length > 1 && !isHash && !word.startsWith("-") && !otherArgument(word).listing,
    );
  return [...gains, ...omissions, ...(needsContext ? [wholeArguments(shown(now))] : [])];
}

/** The words that `others` lacks, and then those that it has. */
function partitioned(words: unknown[], others: unknown[]) {
  const known = new Set(others.map((it) => JSON.stringify(it)));
  const all = shown(words).map((word, at) => ({ word, key: JSON.stringify(words[at]), isHash: isRecord(words[at]) }));
  return [all.filter(({ key }) => !known.has(key)), all.filter(({ key }) => known.has(key))] as const;
}

/** Behind an open pattern, a hash could stand for a whole script. */
function hashedArgument(hasOpenPatterns: boolean): Gain {
  if (!hasOpenPatterns) return { gravity: "version", may: "take another credential in its arguments" };
  const since = "it is pinned by a hash. Read it in the manifest";
  return { gravity: "code", may: "take a new argument or script that cannot be shown", since };
}

function addGains(now: unknown[], before: unknown[]): Gain[] {
  const namesIn = (words: unknown[]) => new Set(shown(words).map(addedCapability));
  const [added, earlier] = [namesIn(now), namesIn(before)];
  const dropped = [...earlier].filter((name) => !added.has(name));
  const gains = [
    ...addedCapabilityGains(added, earlier),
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
