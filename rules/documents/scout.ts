import type { ParserListener, ParserState } from "./nodes.ts";
import { isRecord } from "./values.ts";
import { plainTag } from "./yaml-schema.ts";

/** A key after `?`, or a blank line after a backslash. */
const unusualText = /(?:^|[\s,[{])\?\s|\\\n[ \t]*\n/;

/** The name that the parser gives to a key that is not text. */
const typedName = /^[-\d[]|^(true|false|null|NaN|Infinity)$/;

/**
 * Watches a parse for any sign of what `ambiguous-nodes.ts` and `mappings.ts` deal with. Those need every node to be
 * kept, which would add a tenth to the time of a `check`, and few files have such a sign.
 */
export function scout(text: string): { listener: ParserListener; hasSeenSign(): boolean } {
  let seen = unusualText.test(text);
  return {
    listener(event, state) {
      if (event === "close") seen ||= isSign(state, text);
    },
    hasSeenSign: () => seen,
  };
}

function isSign(state: ParserState, text: string): boolean {
  if (state.anchor || (state.tag && state.tag !== plainTag)) return true;
  const value: unknown = state.result;
  let end = state.position;
  if (typeof value === "string")
    return value === "<<" || value[0] === "?" || (text[end] === ":" && ",]}".includes(text[end + 1] ?? " "));
  if (Array.isArray(value) && value.includes(null)) return true;
  // In braces, a key need not have a colon.
  if (text[end - 1] === "}" && isRecord(value) && Object.keys(value).some((name) => typedName.test(name))) return true;
  while (text[end] === " " || text[end] === "\t") end++;
  return text[end] === ":";
}
