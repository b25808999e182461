import { printable, printableLines } from "../../rules/text/printable.ts";

/**
 * Someone else's text as a code block, in which no forge sees markup or a mention. Each line is indented, since GitLab
 * has looked for quick actions with a pattern that knows only fences of three backticks.
 */
export function fenced(text: string): string {
  const fence = "`".repeat((text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length + 1), 3));
  return [`${fence}text`, ...printableLines(text.trim()).split("\n"), fence].map((line) => `  ${line}`).join("\n");
}

export function code(path: string): string {
  return `\`${printable(path.replace(/^\.\//, "")).replaceAll("`", "'")}\``;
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
