import type yaml from "js-yaml";
import type { YamlChunk } from "./chunks.ts";

/** The parser's state has more than its typings say. */
export type ParserState = yaml.State & { depth?: number; tag?: string | null; anchor?: string | null };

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
  const open: YamlNode[] = [];
  /** The children of all open nodes, each node's after its parent's. */
  const closed: YamlNode[] = [];
  const firstChildren: number[] = [];
  return (event, state) => {
    if (event === "open") {
      const line = linesBefore + state.line + 1;
      const start = state.position;
      open.push({ line, start, end: start, value: null, kind: null, tag: null, anchor: null, children: none });
      firstChildren.push(closed.length);
      return;
    }
    const node = open.pop();
    if (!node) return;
    const firstChild = firstChildren.pop() ?? 0;
    if (firstChild < closed.length) node.children = closed.splice(firstChild);
    node.end = state.position;
    node.value = state.result;
    node.kind = state.kind;
    node.tag = state.kind === "scalar" ? (state.tag ?? node.children[0]?.tag) : state.tag;
    node.anchor = state.anchor;
    onNode(node, open.length === 0);
    node.children = none;
    if (open.length > 0) closed.push(node);
  };
}

export interface Entry {
  key: YamlNode;
  value: unknown;
}

/** A mapping's keys with their values, in order, or a list's items as keys. A key may have no value: `{a, b: 1}`. */
export function entriesOf({ children }: YamlNode, text: string): Entry[] {
  const entries: Entry[] = [];
  let last: Entry | undefined;
  let end = 0;
  children.forEach((child) => {
    if (last && hasColon(text.slice(end, child.start))) last.value = child.value;
    else if (child.end > child.start) {
      last = { key: child, value: undefined };
      entries.push(last);
    }
    end = child.end;
  });
  return entries;
}

/** Between two nodes there is only punctuation, space and comments. */
function hasColon(gap: string): boolean {
  return gap.includes(":") && (!gap.includes("#") || gap.replace(/#.*/g, "").includes(":"));
}

/** Whether it is a list or a mapping in brackets. */
export function isFlow({ kind, end }: YamlNode, text: string): boolean {
  return kind === "mapping" ? text[end - 1] === "}" : kind === "sequence" && text[end - 1] === "]";
}
