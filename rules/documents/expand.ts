import { type FileLimits, limits } from "../../schemas/limits.ts";
import { UnreadableFile } from "./problems.ts";
import { isRecord } from "./values.ts";
import { mergeKeyPrefix } from "./yaml-schema.ts";

export function tooDeep(nesting: number, line?: number): UnreadableFile {
  return new UnreadableFile({
    line,
    message: `values are nested deeper than the limit of ${nesting}`,
    remedy: "Look for a missing bracket, or an alias that contains itself.",
  });
}

/**
 * Makes a function that turns the parser's graph into a tree: aliases are copied, merges are applied, and `null`
 * becomes `undefined`. The key of a null stays, so that a strict schema still sees it.
 */
export function expander(textLength: number, { nesting }: FileLimits): (node: unknown) => unknown {
  let budget = textLength + limits.aliasedValues;

  function expand(node: unknown, depth: number): unknown {
    if (--budget < 0) {
      throw new UnreadableFile({
        message: `aliases add more than the limit of ${limits.aliasedValues} values`,
        remedy: "Use fewer or smaller aliases.",
      });
    }
    if (typeof node === "string" && node.startsWith(mergeKeyPrefix)) return "<<";
    if (typeof node !== "object" || node === null) return node ?? undefined;
    if (depth > nesting) throw tooDeep(nesting);
    if (Array.isArray(node)) return node.map((item) => expand(item, depth + 1));
    const fields = Object.entries(node);
    for (const field of fields) field[1] = expand(field[1], depth + 1);
    return Object.fromEntries(fields.some(isMerge) ? fields.flatMap(merged) : fields);
  }

  return (node) => expand(node, 1);
}

type Field = [key: string, value: unknown];

function isMerge(field: Field): boolean {
  return field[0].startsWith(mergeKeyPrefix);
}

/** In a list of mappings, the earlier wins. */
function merged(field: Field): Field[] {
  if (!isMerge(field)) return [field];
  const [, value] = field;
  const mappings: unknown[] = Array.isArray(value) ? value.toReversed() : [value];
  if (mappings.every(isRecord)) return mappings.flatMap((mapping) => Object.entries(mapping));
  throw new UnreadableFile({
    message: "<< is given something other than a mapping",
    remedy: "Give it an alias of one.",
  });
}
