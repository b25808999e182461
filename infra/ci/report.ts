import { createHash } from "node:crypto";
import { truncateMarkdown } from "../../rules/text/markdown.ts";

/** What one step of the check found. */
export interface Finding {
  /** As the command's exit status: passed, a negative verdict, or no verdict. */
  status: 0 | 1 | 2;
  /** A line of Markdown. */
  summary: string;
  details?: string;
}

const headings = ["passed", "failed", "failed, since it could not finish"];
const cutNotice = "\n\n**This part is too long, and is cut here. The job's log has all of it.**";

export function statusOf(findings: Finding[]): number {
  return Math.max(...findings.map(({ status }) => status));
}

/** Jobs that check different things in one pull request each keep a comment of their own. */
export function markerOf(env: NodeJS.ProcessEnv): string {
  const names = ["ALLOWLISTS", "CHART", "RELEASE", "VALUES", "MANIFESTS", "NAMESPACE", "PROFILE"];
  const subject = JSON.stringify(names.map((name) => env[`HALLPASS_${name}`] ?? ""));
  return `<!-- hallpass ${createHash("sha256").update(subject).digest("hex").slice(0, 16)} -->`;
}

/** Every verdict comes first, and the details share the rest, so that one long part cannot push out another. */
export function reportOf(findings: Finding[], maxBytes: number): string {
  const verdicts = findings.map(({ status, summary }) => `- ${status === 0 ? summary : `**${summary}**`}`);
  const head = `## The Hallpass check ${headings[statusOf(findings)]}\n\n${verdicts.join("\n")}`;
  const parts = findings.flatMap(({ details }) => (details ? { text: `\n\n${details}` } : []));

  let room = maxBytes - Buffer.byteLength(head);
  const shortestFirst = parts.toSorted((a, b) => Buffer.byteLength(a.text) - Buffer.byteLength(b.text));
  for (const [at, part] of shortestFirst.entries()) {
    part.text = truncateMarkdown(part.text, room / (parts.length - at), cutNotice);
    room -= Buffer.byteLength(part.text);
  }
  return head + parts.map(({ text }) => text).join("");
}
