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

/** For each list or mapping that holds a large integer, the same with that integer still a `bigint`. */
export type ExactValues = WeakMap<object, object>;

/**
 * Makes a function that turns the parser's graph into a tree: aliases are copied, merges are applied, a `bigint` becomes
 * a number, and `null` becomes `undefined`. The key of a null stays, so that a strict schema still sees it.
 */
export function expander(
  textLength: number,
  { nesting }: FileLimits,
  irregular: IrregularMappings,
  exact: ExactValues,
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
    if (typeof node === "bigint") return Number(node);
    if (typeof node !== "object" || node === null) return node ?? undefined;
    if (Array.isArray(node)) {
      spend(node.length, depth);
      const list = node.map((item) => expand(item, depth + 1));
      if (node.some((item) => typeof item === "bigint")) exact.set(list, node);
      return list;
    }
    const fields = irregular.fieldsOf(node, (count, merges) => spend(count, depth + merges));
    const parsed = fields.some((field) => typeof field[1] === "bigint") && Object.fromEntries(fields);
    for (const field of fields) {
      field[0] = field[0].toWellFormed();
      field[1] = expand(field[1], depth + 1);
    }
    const mapping = Object.fromEntries(fields);
    if (parsed) exact.set(mapping, parsed);
    return mapping;
  }

  return (node, lineOf) => {
    documentLine = lineOf;
    return expand(node, 1);
  };
}
