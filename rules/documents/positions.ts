import type { FieldPath } from "../../schemas/problem.ts";
import type { YamlChunk } from "./chunks.ts";
import { isMergeKey } from "./mappings.ts";
import { entriesOf, nodeListener, type YamlNode } from "./nodes.ts";
import { childrenOf, valueAt } from "./values.ts";
import { parseYaml } from "./yaml.ts";

interface Layout {
  line: number;
  /** The line of each key, or of each item by its position. */
  lines: Map<string, number>;
  repeated: string[];
  /** The value of each `<<`, of which the parser keeps only the last. */
  merged: unknown[];
}

/** Where the values of a chunk are written. It costs a second parse, so it is made only when someone asks. */
export class YamlPositions {
  readonly #layouts = new WeakMap<object, Layout>();
  readonly #documentLines: number[] = [];
  readonly #documents: unknown[];
  readonly #firstLine: number;
  #hasRepeatedKey = false;

  constructor(chunk: YamlChunk) {
    this.#firstLine = chunk.linesBefore + 1;
    const listener = nodeListener(chunk, (node, isDocument) => {
      this.#record(node, chunk.text);
      if (isDocument) this.#documentLines.push(node.line);
    });
    this.#documents = parseYaml(chunk, listener);
  }

  /** The line of a field, or else of the nearest one above it that is written. The path starts with the document. */
  lineOf(path: FieldPath): number {
    let value = valueAt(this.#documents, path.slice(0, 1));
    let line = this.#layoutOf(value)?.line ?? this.#documentLines[Number(path[0])] ?? this.#firstLine;
    for (const step of path.slice(1)) {
      line = this.#layoutOf(value)?.lines.get(String(step)) ?? line;
      value = valueAt(value, [step]);
    }
    return line;
  }

  /** The keys at or below `path` that are written twice in one mapping, as paths from there. */
  repeatedKeys(path: FieldPath): FieldPath[] {
    const below = (value: unknown, at: FieldPath): FieldPath[] => [
      ...(this.#layoutOf(value)?.repeated ?? []).map((key) => [...at, key]),
      ...(this.#layoutOf(value)?.merged ?? []).flatMap((merged) => below(merged, [...at, "<<"])),
      ...childrenOf(value).flatMap(([step, child]) => (step === "<<" ? [] : below(child, [...at, step]))),
    ];
    return this.#hasRepeatedKey ? below(valueAt(this.#documents, path), []) : [];
  }

  #layoutOf(value: unknown): Layout | undefined {
    return typeof value === "object" && value !== null ? this.#layouts.get(value) : undefined;
  }

  #record(node: YamlNode, text: string): void {
    const { line, value, children } = node;
    if (typeof value !== "object" || value === null || this.#layouts.has(value)) return;
    const layout: Layout = { line: children[0]?.line ?? line, lines: new Map(), repeated: [], merged: [] };
    entriesOf(node, text).forEach((entry, position) => {
      const key = String(Array.isArray(value) ? position : entry.key.value);
      if (isMergeKey(entry.key)) layout.merged.push(entry.value);
      else if (layout.lines.has(key)) layout.repeated.push(key);
      layout.lines.set(key, entry.key.line);
    });
    this.#hasRepeatedKey ||= layout.repeated.length > 0;
    this.#layouts.set(value, layout);
  }
}
