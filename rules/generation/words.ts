import { RE2JS } from "re2js";
import { limits } from "../../schemas/limits.ts";
import { flagOf } from "../exact/rewrite.ts";
import { type Redactor, redactedMark, secretPattern, textAround } from "../text/redaction.ts";

const token = new RegExp(`^${secretPattern}$`);

const anyText = "(?s:.*)";

export function freeWordPattern(word: string): string {
  return `^${RE2JS.quote(flagOf(word))}${anyText}$`;
}

/** A pattern that fits a word and leaves out its credentials, if it has any. The word's hash is what pins it. */
export function credentialPattern(word: string, previous: string | undefined, redactor: Redactor): string | undefined {
  const spans = redactor.spansInArgument(word, previous).filter((span) => word.slice(...span) !== redactedMark);
  if (spans.length === 0) return undefined;
  const gap = spans.every((span) => token.test(word.slice(...span))) ? secretPattern : anyText;
  const pieces = textAround(word, spans);
  const pattern = `^${pieces.map((piece) => RE2JS.quote(piece)).join(gap)}$`;
  if (pattern.length <= limits.patternLength) return pattern;
  return `^${RE2JS.quote([...(pieces[0] ?? "")].slice(0, limits.patternLength / 4).join(""))}${anyText}$`;
}
