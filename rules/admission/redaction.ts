import { RE2JS } from "re2js";
import type { FieldPath, Flaw } from "../../schemas/problem.ts";
import { Patterns } from "../allowlist/patterns.ts";
import type { Workload } from "../workload/workload.ts";

/** What stands in an event for the text that a pattern found. */
export const redactedMark = "[redacted]";

export type Redact = (text: string) => string;

export function redactionFlaws(patterns: readonly string[], at: FieldPath): Flaw[] {
  const [flaws, compiler]: [Flaw[], Patterns] = [[], new Patterns()];
  for (const [position, pattern] of patterns.entries()) compiler.matcher(pattern, [...at, position], flaws, () => true);
  return flaws;
}

/** A pattern hides what its groups match, or without any all that it matches. Each sees the text as it came. */
export function redactor(patterns: readonly string[]): Redact | undefined {
  if (patterns.length === 0) return undefined;
  const compiled = patterns.map((pattern) => RE2JS.compile(pattern));
  return (text) => {
    let [result, shown] = ["", 0];
    for (const [start, end] of compiled.flatMap((pattern) => spansIn(text, pattern)).sort(([a], [b]) => a - b)) {
      if (start > shown || result === "") result += text.slice(shown, start) + redactedMark;
      shown = Math.max(shown, end);
    }
    return result + text.slice(shown);
  };
}

function spansIn(text: string, pattern: RE2JS): [number, number][] {
  const groups = pattern.groupCount() === 0 ? [0] : Array.from({ length: pattern.groupCount() }, (_, at) => at + 1);
  const spans: [number, number][] = [];
  for (const matcher = pattern.matcher(text); matcher.find(); ) {
    for (const group of groups)
      if (matcher.end(group) > matcher.start(group)) spans.push([matcher.start(group), matcher.end(group)]);
  }
  return spans;
}

/** A workload with all the text in its name and its spec redacted. */
export function redacted(workload: Workload, redact: Redact): Workload {
  const spec = JSON.parse(JSON.stringify(workload.spec), (_, value) =>
    typeof value === "string" ? redact(value) : value,
  );
  return { ...workload, name: redact(workload.name), spec };
}
