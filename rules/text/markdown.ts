import { printable, printableLines } from "./printable.ts";

// Someone else's text in Markdown. Forges make links, mentions and references even of escaped text, but never of code.

export function inlineCode(text: string): string {
  const [mark, space] = [backticksBeyond(text, 1), text.includes("`") ? " " : ""];
  return mark + space + printable(text, Number.POSITIVE_INFINITY) + space + mark;
}

/** Each line is indented, since GitLab has looked for quick actions with a pattern that knows only fences of three backticks. */
export function codeBlock(text: string): string {
  const fence = backticksBeyond(text, 3);
  return [`${fence}text`, ...printableLines(text.trimEnd()).split("\n"), fence].map((line) => `  ${line}`).join("\n");
}

/** A sentence in which every word but a plain one is code. */
export function inertSentence(text: string): string {
  const isPlain = (word: string) => /^[A-Za-z]+(?:['-][A-Za-z]+)*$|^\d{1,6}$/.test(word);
  return text.replace(/\S*[^\s.,:]/g, (word) => (isPlain(word) ? word : inlineCode(word)));
}

function backticksBeyond(text: string, least: number): string {
  return "`".repeat((text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length + 1), least));
}

/** Cuts only between lines, since half a code span is live text. It closes an open fence before the notice. */
export function truncateMarkdown(text: string, maxBytes: number, notice: string): string {
  if (Buffer.byteLength(text) <= maxBytes) return text;
  const kept: string[] = [];
  let [room, fence] = [maxBytes - Buffer.byteLength(notice), ""];
  for (const line of text.split("\n")) {
    const open = fence ? (line === fence ? "" : fence) : (/^ *`{3,}(?=text$)/.exec(line)?.[0] ?? "");
    room -= Buffer.byteLength(line) + 1;
    if (room < open.length) break;
    kept.push(line);
    fence = open;
  }
  return [...kept, ...(fence ? [fence] : [])].join("\n") + notice;
}
