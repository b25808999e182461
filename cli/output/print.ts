import { printableLines, unicodeEscape } from "../../rules/text/printable.ts";
import { sayOnce, type Warning } from "../../rules/text/warnings.ts";

export type OutputFormat = "text" | "json";

/** Results go to standard output. */
export function print(...lines: string[]): void {
  process.stdout.write(`${printableLines(lines.join("\n"))}\n`);
}

/** JSON leaves some control characters raw. Escaped, they mean the same and cannot act on a terminal. */
export function printJson(value: unknown, indent = 2): void {
  const text = JSON.stringify(value, null, indent);
  process.stdout.write(`${text.replace(/[\u007f-\u009f\u2028-\u202e\u2066-\u2069]/g, unicodeEscape)}\n`);
}

/** Progress and warnings go to standard error. */
export function note(text: string): void {
  process.stderr.write(`${printableLines(text)}\n`);
}

export function warn(text: string): void {
  note(`warning: ${text}`);
}

/** For warnings that many places can have. */
export function warnOnce(warnings: readonly Warning[]): void {
  for (const text of sayOnce(warnings)) warn(text);
}
