import type { YamlChunk } from "./chunks.ts";
import type { ParserState } from "./nodes.ts";
import { isRecord } from "./values.ts";
import { parseYaml } from "./yaml.ts";
import { plainTag } from "./yaml-schema.ts";

/** A merge, a key after `?`, or a blank line after a backslash. */
const unusualText = /<<[ \t]*:|(?:^|[\s,[{])\?\s|\\\n[ \t]*\n/;

/** The name that the parser gives to a key that is not text. */
const typedName = /^[-\d[]|^(true|false|null|NaN|Infinity)$/;

/** Far less than would overflow the parser's stack. */
const ordinaryDepth = 128;

const space = 0x20;

class UnusualNode extends Error {}

/**
 * Parses a chunk, unless it shows a sign of what `ambiguous-nodes.ts`, `mappings.ts` or `limitGuard` deals with.
 * Those look at every node, which would add a tenth to the time of a `check`, and few files have such a sign.
 */
export function parseIfOrdinary(chunk: YamlChunk): unknown[] | undefined {
  if (unusualText.test(chunk.text)) return undefined;
  try {
    return parseYaml(chunk, stopAtUnusualNode);
  } catch (error) {
    if (error instanceof UnusualNode) return undefined;
    throw error;
  }
}

function stopAtUnusualNode(event: "open" | "close", state: ParserState): void {
  if (event === "open" ? (state.depth ?? 0) > ordinaryDepth : isUnusual(state)) throw new UnusualNode();
}

function isUnusual(state: ParserState): boolean {
  const { anchor, tag, input, position, result } = state;
  if (anchor || (tag && tag !== plainTag)) return true;
  if (typeof result !== "string") return isUnusualValue(state);
  if (!tag) return false;
  return result.startsWith("?") || (input[position] === ":" && input.charCodeAt(position + 1) > space);
}

/** Whether a value that is not text is a key, holds such a key, or holds an empty item. */
function isUnusualValue({ input, position, result }: ParserState): boolean {
  if (Array.isArray(result) && result.includes(null)) return true;
  // In braces, a key need not have a colon.
  if (input[position - 1] === "}" && isRecord(result) && Object.keys(result).some((name) => typedName.test(name)))
    return true;
  let end = position;
  while (input[end] === " " || input[end] === "\t") end++;
  return input[end] === ":";
}
