import { RE2JS } from "re2js";
import { matchingOnly, type TextMatcher } from "../allowlist/patterns.ts";
import type { Budget } from "../patterns/budget.ts";
import { findText } from "../patterns/find-text.ts";
import { printable } from "../text/printable.ts";

/** The one text that it matches, unless it is a real pattern. A text that looks like a pattern is listed as one. */
export function literalOf({ text, isPattern }: TextMatcher): string | undefined {
  if (!isPattern) return text;
  const unescaped = unquoted(text.slice(1, -1));
  return text !== unescaped && matchingOnly(unescaped) === text ? unescaped : undefined;
}

export function unquoted(pattern: string): string {
  return pattern.replace(/\\(.)/gs, "$1");
}

/** Whether one of `others` matches each text that `matcher` does. Where that cannot be shown, it is not so. */
export function isCovered(matcher: TextMatcher, others: readonly TextMatcher[], budget: Budget): boolean {
  budget.spend(1 + (others.length >> 4));
  if (others.some(({ text, isPattern }) => text === matcher.text && isPattern === matcher.isPattern)) return true;
  const literal = literalOf(matcher);
  if (literal === undefined) return findText([matcher.text], others.map(asPattern), budget) === undefined;
  return others.some((it) => {
    if (it.isPattern) budget.spend(1 + ((it.text.length * literal.length) >> 6));
    return it.test(literal);
  });
}

/** The same for two lists that are matched one for one. */
export function areCovered(matchers: readonly TextMatcher[], others: readonly TextMatcher[], budget: Budget): boolean {
  return (
    matchers.length === others.length && matchers.every((it, at) => isCovered(it, others.slice(at, at + 1), budget))
  );
}

function asPattern({ text, isPattern }: TextMatcher): string {
  return isPattern ? text : RE2JS.quote(text);
}

/** `the namespace tools`, or `any namespace that matches ^team-.*$`. */
export function describeText(noun: string, matcher: TextMatcher): string {
  const literal = literalOf(matcher);
  return literal === undefined
    ? `any ${noun} that matches ${printable(matcher.text, 2048)}`
    : `the ${noun} ${printable(literal, 1024)}`;
}
