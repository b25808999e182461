import { type FileLimits, limits } from "../../schemas/limits.ts";
import type { IrregularMappings } from "./mappings.ts";
import { UnreadableFile } from "./problems.ts";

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
export function expander(
  textLength: number,
  { nesting }: FileLimits,
  irregular: IrregularMappings,
): (node: unknown, lineOf: () => number) => unknown {
  let budget = textLength + limits.aliasedValues;
  let documentLine: (() => number) | undefined;

  function spend(values: number, depth: number): void {
    if (depth > nesting) throw tooDeep(nesting, documentLine?.());
    budget -= values;
    if (budget < 0) {
      throw new UnreadableFile({
        line: documentLine?.(),
        message: `aliases add more than the limit of ${limits.aliasedValues} values`,
        remedy: "Use fewer or smaller aliases.",
      });
    }
  }

  function expand(node: unknown, depth: number): unknown {
    // JSON can escape half of a surrogate pair, which kubectl replaces.
    if (typeof node === "string") return node.toWellFormed();
    if (typeof node !== "object" || node === null) return node ?? undefined;
    if (Array.isArray(node)) {
      spend(node.length, depth);
      return node.map((item) => expand(item, depth + 1));
    }
    const fields = irregular.fieldsOf(node, (count, merges) => spend(count, depth + merges));
    for (const field of fields) {
      field[0] = field[0].toWellFormed();
      field[1] = expand(field[1], depth + 1);
    }
    return Object.fromEntries(fields);
  }

  return (node, lineOf) => {
    documentLine = lineOf;
    return expand(node, 1);
  };
}
