import type yaml from "js-yaml";
import type { YamlChunk } from "./chunks.ts";

/** The parser's state has more than its typings say. */
type ParserState = yaml.State & { tag?: string | null; anchor?: string | null };

export type ParserListener = (event: "open" | "close", state: ParserState) => void;

/** A value as it is written. The parser's result keeps neither the order of keys nor how they were spelt. */
export interface YamlNode {
  line: number;
  /** Offsets in the chunk. Outside brackets, they may take in the space and comments around a value. */
  start: number;
  end: number;
  value: unknown;
  /** `scalar`, `sequence` or `mapping`. An alias and a missing value have none. */
  kind?: string | null;
  tag?: string | null;
  anchor?: string | null;
  /** Keys and values, or items. A value that the parser first tried as a key has itself as its one child. */
  children: readonly YamlNode[];
}

const none: readonly YamlNode[] = [];

/** Hands over each node once it is parsed, with its children but not theirs. */
export function nodeListener(
  { linesBefore }: YamlChunk,
  onNode: (node: YamlNode, isDocument: boolean) => void,
): ParserListener {
  const open: { line: number; start: number; children: YamlNode[] }[] = [];
  return (event, { line, position, result, kind, tag, anchor }) => {
    if (event === "open") {
      open.push({ line: linesBefore + line + 1, start: position, children: [] });
      return;
    }
    const opened = open.pop();
    if (!opened) return;
    const { start, children } = opened;
    const node: YamlNode = { line: opened.line, start, end: position, value: result, kind, tag, anchor, children };
    if (kind === "scalar") node.tag ??= children[0]?.tag;
    onNode(node, open.length === 0);
    node.children = none;
    open.at(-1)?.children.push(node);
  };
}

export interface Entry {
  key: YamlNode;
  value?: unknown;
}

/** A mapping's keys with their values, in order, or a list's items as keys. A key may have no value: `{a, b: 1}`. */
export function entriesOf({ children }: YamlNode, text: string): Entry[] {
  const entries: Entry[] = [];
  for (const [position, child] of children.entries()) {
    const last = entries.at(-1);
    const gap = text.slice(children[position - 1]?.end ?? child.start, child.start);
    if (last && gap.replace(/#.*/g, "").includes(":")) last.value = child.value;
    else if (child.end > child.start) entries.push({ key: child });
  }
  return entries;
}

/** Whether it is a list or a mapping in brackets. */
export function isFlow({ kind, end }: YamlNode, text: string): boolean {
  return kind === "mapping" ? text[end - 1] === "}" : kind === "sequence" && text[end - 1] === "]";
}
