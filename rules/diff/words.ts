import { RE2JS } from "re2js";
import type { TextMatcher } from "../allowlist/patterns.ts";
import type { Budget } from "../patterns/budget.ts";
import { defaultRedactor, redactedMark, secretPattern } from "../text/redaction.ts";
import { literalOf, unquoted } from "./texts.ts";

/** What `generate` wrote a pattern for, if all that it leaves open is a token. The rest is then there to be read. */
export function standInText({ text, isPattern }: TextMatcher): string | undefined {
  const pieces = text.slice(1, -1).split(secretPattern);
  const isStandIn = isPattern && pieces.length > 1 && pieces.every((it) => RE2JS.quote(unquoted(it)) === it);
  return isStandIn ? pieces.map(unquoted).join(redactedMark) : undefined;
}

/** A command's words or its arguments, without their credentials. A pattern keeps its `^` and `$`. */
export function shownWords(words: readonly TextMatcher[], budget: Budget): string[] {
  budget.spend(words.reduce((steps, { text }) => steps + 20 + (text.length >> 1), 0));
  const texts = words.map((it) => literalOf(it) ?? standInText(it));
  return defaultRedactor
    .arguments(words.map(({ text }, at) => texts[at] ?? text.slice(1, -1)))
    .map((shown, at) => (texts[at] === undefined ? `^${shown}$` : shown));
}
