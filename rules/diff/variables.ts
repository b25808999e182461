import type { ContainerRule } from "../allowlist/compiled.ts";
import type { AnyOf, TextMatcher } from "../allowlist/patterns.ts";
import { printable } from "../text/printable.ts";
import type { Gain, Versions } from "./gain.ts";
import { describeText, isCovered, literalOf } from "./texts.ts";

/** No variable's value is ever shown. */
export function variableGains(rule: ContainerRule, old: ContainerRule | undefined, versions: Versions): Gain[] {
  const added = (now: AnyOf, before: AnyOf | undefined) =>
    now.members.filter((it) => !isCovered(it, before?.members ?? [], versions.budget));
  const gain = (name: TextMatcher, may: string, fields: string[][]): Gain => {
    return { gravity: literalOf(name) === undefined ? "code" : "version", may, fields };
  };
  const variables = added(rule.envNames, old?.envNames).map((it) =>
    gain(it, `set ${describeText("variable", it)}`, [["env", it.text]]),
  );
  const sources = (type: "configMapRef" | "secretRef", noun: string) =>
    added(rule.envFrom[type], old?.envFrom[type]).map((it) =>
      gain(it, `take variables from ${describeText(noun, it)}`, [["envFrom"]]),
    );
  return [
    ...variables,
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
