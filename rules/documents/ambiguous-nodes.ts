import { lineAt } from "./decode.ts";
import { isFlow, type YamlNode } from "./nodes.ts";
import { UnreadableFile } from "./problems.ts";
import { plainTag } from "./yaml-schema.ts";

type Place = Pick<YamlNode, "line">;

/** A form that our parser and kubectl's both accept, but read differently. Each needs a sign in `ordinary.ts`. */
interface Ambiguity {
  find(node: YamlNode, text: string): Place | false | undefined;
  message: string;
  remedy: string;
}

/** Here it is our parser that departs from YAML, so these are refused in any file. */
const parserFaults: Ambiguity[] = [
  {
    find: outdentedItem,
    message: "the list item above this one is empty",
    remedy: "Give it a value, or remove its hyphen.",
  },
  {
    find: (node) => (isBelowItsTag(node) || hasLoneTag(node)) && node,
    message: "a tag has no value on its line",
    remedy: "Put the value beside the tag, or remove the tag.",
  },
];

/** Here it is kubectl's, which matters only in a file that kubectl reads. */
const kubectlFaults: Ambiguity[] = [
  {
    find: (node, text) => isFlow(node, text) && node.children.find((child) => opensWithIndicator(child, text)),
    message: "inside brackets, kubectl does not read a leading ? or : as text",
    remedy: "Put the text in quotes.",
  },
  {
    find: (node, text) => isFlow(node, text) && node.children.find((child) => endsInBareColon(child, text)),
    message: "inside brackets, kubectl reads a colon with no space after it as text",
    remedy: "Put a space after the colon, or put the text in quotes.",
  },
  {
    find: (node) => /^[\w-]+[?:%@`]/.test(node.anchor ?? "") && node,
    message: "kubectl ends this anchor's name at its punctuation",
    remedy: "Use only letters, digits, - and _ in the name.",
  },
  {
    find: (node, text) => text[node.end - 1] === '"' && escapesBlankLine(node, text) && node,
    message: "kubectl keeps the blank line after a \\ in this quoted text",
    remedy: "Remove the blank line, or write it as \\n.",
  },
];

/** Makes a function that refuses a node that could be misread. */
export function ambiguityGuard(text: string, isForKubectl: boolean): (node: YamlNode) => void {
  const ambiguities = isForKubectl ? [...parserFaults, ...kubectlFaults] : parserFaults;
  const lastStartByAnchor = new Map<string, number>();
  return (node) => {
    // Most nodes are plain words, of which none of this can be true.
    if (node.tag === plainTag && !node.anchor) return;
    for (const { find, message, remedy } of ambiguities) {
      const found = find(node, text);
      if (found) throw new UnreadableFile({ line: found.line, message, remedy });
    }
    if (!node.anchor) return;
    // A later alias would give kubectl the inner value, and us the outer.
    if (node.kind !== "scalar" && node.kind && (lastStartByAnchor.get(node.anchor) ?? -1) > node.start)
      throw new UnreadableFile({
        line: node.line,
        message: "an anchor's name is used again inside its value",
        remedy: "Rename one of the two.",
      });
    lastStartByAnchor.set(node.anchor, node.start);
  };
}

/** After an empty item, our parser takes the next item of an outer list for one of the inner list. */
function outdentedItem(node: YamlNode, text: string): Place | undefined {
  const { kind, value, children, start, end } = node;
  if (kind !== "sequence" || !Array.isArray(value) || !value.includes(null) || children[0]?.value === value)
    return undefined;
  const gaps = [...children, { start: end }].map((next, position) => ({
    from: children[position - 1]?.end ?? start,
    to: next.start,
  }));
  const hyphens = gaps.flatMap(({ from, to }) =>
    [...text.slice(from, to).matchAll(/#.*|(?<!\S)-(?!\S)/g)].flatMap((it) => (it[0] === "-" ? from + it.index : [])),
  );
  const columns = hyphens.map((offset) => offset - text.lastIndexOf("\n", offset));
  const outdented = hyphens[columns.findIndex((column) => column !== columns[0])];
  return outdented === undefined ? undefined : { line: node.line + lineAt(text.slice(start), outdented - start) - 1 };
}

/** Alone, a leading colon makes kubectl refuse the file. After a tag, it ends an empty key. */
function opensWithIndicator({ start, kind, tag, value }: YamlNode, text: string): boolean {
  if (text[start] === "?") return true;
  return kind === "scalar" && tag !== plainTag && /[!&]/.test(text.charAt(start)) && String(value).startsWith(":");
}

/** Text in quotes has no tag, and may be followed by a colon at once, as in JSON. */
function endsInBareColon({ kind, tag, end }: YamlNode, text: string): boolean {
  return kind === "scalar" && Boolean(tag) && text[end] === ":" && /[,\]}]/.test(text.charAt(end + 1));
}

function escapesBlankLine({ kind, start, end }: YamlNode, text: string): boolean {
  return kind === "scalar" && /\\\n[ \t]*\n/.test(text.slice(start, end).replaceAll("\\\\", ""));
}

/** Our parser gives such a value its type before it looks at the tag. */
function isBelowItsTag({ kind, tag, children: [inner] }: YamlNode): boolean {
  return kind === "scalar" && tag !== plainTag && inner?.tag === plainTag && typeof inner.value !== "string";
}

/** With no value, our parser makes null of `!`, and takes a second tag or anchor from the key on the next line. */
function hasLoneTag({ kind, tag, anchor }: YamlNode): boolean {
  return !kind && (tag === "!" || Boolean(tag && anchor));
}
