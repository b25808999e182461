import { hasWildcard } from "../allowlist/breadth.ts";
import type { ContainerRule } from "../allowlist/compiled.ts";
import type { TextMatcher } from "../allowlist/patterns.ts";
import { printable } from "../text/printable.ts";
import { defaultRedactor } from "../text/redaction.ts";
import { execHandlers } from "../workload/exec-handlers.ts";
import { type Gain, listingOf, type Versions } from "./gain.ts";
import { areCovered, describeText, isCovered, literalOf } from "./texts.ts";

// What a container is started with: its commands, its arguments and its variables. No variable's value is ever shown.

/** Every field that holds a command. */
export const commandFields = ["command", ...execHandlers.map(({ field }) => field)];

export function commandGains(rule: ContainerRule, old: ContainerRule | undefined, { budget }: Versions): Gain[] {
  const before = old ? [old.command, ...old.handlers] : [];
  return [rule.command, ...rule.handlers].flatMap((words, at) => {
    // A container may go without a probe or a hook, but without a command it runs its image's own.
    if (words.length === 0 && (at > 0 || !old)) return [];
    if (areCovered(words, before[at] ?? [], budget)) return [];
    return otherCommand(
      commandFields[at] ?? "",
      words.map((it) => literalOf(it) ?? it.text),
    );
  });
}

export function otherCommand(field: string, words: readonly string[]): Gain {
  if (words.length === 0) return { gravity: "code", may: "run its image's own command" };
  const role = field === "command" ? "" : ` as its ${field.replace(".exec.command", "")}`;
  return { gravity: "code", may: `run this command${role}`, listing: listingOf(words) };
}

/** With `hasCredentials`, a pattern only stands in for an argument that is pinned by its hash. */
export function argumentGains(
  rule: ContainerRule,
  old: ContainerRule | undefined,
  { previous, budget }: Versions,
  hasCredentials: boolean,
): Gain[] {
  const words = defaultRedactor.arguments(rule.argsInOrder.map((it) => literalOf(it) ?? it.text));
  const gains = rule.argsInOrder.flatMap((it, at): Gain | [] => {
    if (isCovered(it, old?.argsInOrder ?? [], budget)) return [];
    if (literalOf(it) !== undefined) return otherArgument(words[at] ?? "");
    // What a wildcard hides behind a hash could be a whole script.
    return {
      gravity: hasCredentials && !hasWildcard(it.text) ? "script" : "code",
      may: `take ${describeText("argument", it)}`,
    };
  });
  const isOrderFree = !old || !previous?.terms.strict || areCovered(rule.argsInOrder, old.argsInOrder, budget);
  return gains.length > 0 || isOrderFree ? gains : [reorderedArguments(words)];
}

/** Give it without its credentials. */
export function otherArgument(word: string): Gain {
  const fields = [["args", word]];
  return /\s/.test(word) || word.length > 120
    ? { gravity: "script", may: "take this script or argument", listing: word, fields }
    : { gravity: "version", may: `take the argument "${printable(word)}"`, fields };
}

export function reorderedArguments(words: readonly string[]): Gain {
  if (words.length === 0) return { gravity: "version", may: "take no arguments" };
  return { gravity: "version", may: "take just these arguments, in this order", listing: listingOf(words) };
}

export function variableGains(rule: ContainerRule, old: ContainerRule | undefined, versions: Versions): Gain[] {
  const added = (
    names: readonly TextMatcher[],
    before: readonly TextMatcher[] = [],
    may: (it: TextMatcher) => string,
    list?: string,
  ) =>
    names
      .filter((it) => !isCovered(it, before, versions.budget))
      .map(
        (it): Gain => ({
          gravity: literalOf(it) === undefined ? "code" : "version",
          may: may(it),
          fields: list
            ? [[list]]
            : [
                ["env", it.text, "name"],
                ["env", it.text, "value"],
              ],
        }),
      );
  const sources = (type: "configMapRef" | "secretRef", noun: string) =>
    added(
      rule.envFrom[type].members,
      old?.envFrom[type].members,
      (it) => `take variables from ${describeText(noun, it)}`,
      "envFrom",
    );
  return [
    ...added(rule.envNames.members, old?.envNames.members, (it) => `set ${describeText("variable", it)}`),
    ...sources("configMapRef", "ConfigMap"),
    ...sources("secretRef", "Secret"),
    ...(old && versions.previous?.terms.strict && versions.next.terms.strict ? valueGains(rule, old, versions) : []),
  ];
}

/** In a strict allowlist, a variable must have one of the values that are listed for its name, if any is. */
function valueGains(rule: ContainerRule, old: ContainerRule, { budget }: Versions): Gain[] {
  const valuesOf = ({ env }: ContainerRule, name: string) =>
    env.flatMap((it) => (it.name.test(name) ? (it.value ?? []) : []));
  const listed = ({ env }: ContainerRule) =>
    JSON.stringify(env.flatMap((it) => (it.value === undefined ? [] : [it.name.text, it.value])));
  if (listed(rule) === listed(old) || listed(old) === "[]") return [];
  return rule.env.flatMap(({ name: matcher }): Gain | [] => {
    budget.spend(rule.env.length + old.env.length);
    const name = literalOf(matcher);
    const anyValue: Gain = { gravity: "code", may: `give any value to ${describeText("variable", matcher)}` };
    if (name === undefined) return anyValue;
    const [now, before] = [valuesOf(rule, name), valuesOf(old, name)];
    if (before.length === 0 || (now.length > 0 && now.every((it) => before.includes(it)))) return [];
    return now.length === 0 ? anyValue : otherValue(name);
  });
}

export function otherValue(variable: string): Gain {
  return { gravity: "version", may: `give another value to the variable ${printable(variable)}` };
}
