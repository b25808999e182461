import type { ContainerRule } from "../allowlist/compiled.ts";
import { printable } from "../text/printable.ts";
import { execHandlers } from "../workload/exec-handlers.ts";
import { type Gain, listingOf, type Versions } from "./gain.ts";
import { areCovered, isCovered, literalOf } from "./texts.ts";
import { shownWords, standInText } from "./words.ts";

/** Every field that holds a command. */
export const commandFields = ["command", ...execHandlers.map(({ field }) => field)];

export function commandGains(rule: ContainerRule, old: ContainerRule | undefined, { budget }: Versions): Gain[] {
  const before = old ? [old.command, ...old.handlers] : [];
  return [rule.command, ...rule.handlers].flatMap((words, at) => {
    // A container may go without a probe or a hook, but without a command it runs its image's own.
    if (words.length === 0 && (at > 0 || !old)) return [];
    if (areCovered(words, before[at] ?? [], budget)) return [];
    const field = commandFields[at] ?? "";
    return { ...otherCommand(field, shownWords(words, budget)), fields: [field.split(".")] };
  });
}

export function otherCommand(field: string, words: readonly string[]): Gain {
  if (words.length === 0) return { gravity: "code", may: "run its image's own command" };
  const role = field === "command" ? "" : ` as its ${field.replace(".exec.command", "")}`;
  return { gravity: "code", may: `run this command${role}`, listing: listingOf(words) };
}

export function argumentGains(rule: ContainerRule, old: ContainerRule | undefined, versions: Versions): Gain[] {
  const [{ next, previous, budget }, now, before] = [versions, rule.argsInOrder, old?.argsInOrder ?? []];
  const added = [...now.entries()].filter(([, it]) => !isCovered(it, before, budget));
  if (added.length === 0 && (!old || !previous?.terms.strict || areCovered(now, before, budget))) return [];
  const words = shownWords(now, budget);
  if (added.length === 0) return [wholeArguments(words)];
  return added.map(([at, it]) => {
    const word = words[at] ?? "";
    // In an exact allowlist, a pattern that only leaves out a credential stands for one argument, which a hash pins.
    if (literalOf(it) !== undefined || (next.terms.exact && standInText(it) !== undefined)) return otherArgument(word);
    return { gravity: "code", may: `take any argument that matches ${printable(word, 2100)}` };
  });
}

/** Give it without its credentials. */
export function otherArgument(word: string): Gain {
  const fields = [["args", word]];
  return /\s/.test(word) || word.length > 120
    ? { gravity: "script", may: "take this script or argument", listing: word, fields }
    : { gravity: "version", may: `take the argument "${printable(word)}"`, fields };
}

export function wholeArguments(words: readonly string[]): Gain {
  if (words.length === 0) return { gravity: "version", may: "take no arguments" };
  return { gravity: "version", may: "take just these arguments, in this order", listing: listingOf(words) };
}
