import type { FieldPath } from "../../schemas/problem.ts";
import { childrenOf, valueAt } from "./values.ts";
import { parseYaml, type YamlChunk } from "./yaml.ts";

interface ParsedNode {
  line: number;
  value: unknown;
  children: ParsedNode[];
}

interface Layout {
  line: number;
  /** The line of each key, or of each item by its position. */
  lines: Map<string, number>;
  repeated: string[];
}

/** Where the values of a chunk are written. It costs a second parse, so it is made only when someone asks. */
export class YamlPositions {
  readonly #layouts = new WeakMap<object, Layout>();
  readonly #documentLines: number[] = [];
  readonly #documents: unknown[];
  readonly #firstLine: number;

  constructor(chunk: YamlChunk) {
    this.#firstLine = chunk.linesBefore + 1;
    const open: ParsedNode[] = [];
    this.#documents = parseYaml(chunk, (event, state) => {
      if (event === "open") {
        open.push({ line: this.#firstLine + state.line, value: undefined, children: [] });
        return;
      }
      const node = open.pop();
      if (!node) return;
      node.value = state.result;
      this.#record(node);
      if (open.length === 0) this.#documentLines.push(node.line);
      open.at(-1)?.children.push({ ...node, children: [] });
    });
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
      ...childrenOf(value).flatMap(([step, child]) => below(child, [...at, step])),
    ];
    return below(valueAt(this.#documents, path), []);
  }

  #layoutOf(value: unknown): Layout | undefined {
    return typeof value === "object" && value !== null ? this.#layouts.get(value) : undefined;
  }

  #record({ line, value, children }: ParsedNode): void {
    if (typeof value !== "object" || value === null || this.#layouts.has(value)) return;
    const layout: Layout = { line: children[0]?.line ?? line, lines: new Map(), repeated: [] };
    children.forEach((child, position) => {
      if (!Array.isArray(value) && position % 2 === 1) return;
      const key = String(Array.isArray(value) ? position : child.value);
      if (layout.lines.has(key)) layout.repeated.push(key);
      layout.lines.set(key, child.line);
    });
    this.#layouts.set(value, layout);
  }
}
