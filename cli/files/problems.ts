import { asWarning } from "../../rules/documents/problems.ts";
import { nearest } from "../../rules/text/nearest.ts";
import { printable, truncateList } from "../../rules/text/printable.ts";
import type { Warning } from "../../rules/text/warnings.ts";
import { HallpassError } from "../../schemas/errors.ts";
import type { Problem } from "../../schemas/problem.ts";
import { shownPath } from "./read.ts";

export function warningsOf(path: string, problems: readonly Problem[]): Warning[] {
  return problems.toSorted((a, b) => (a.line ?? 0) - (b.line ?? 0)).map((it) => asWarning(shownPath(path), it));
}

export function describeProblems(path: string, problems: readonly Problem[]): string[] {
  return warningsOf(path, problems).map(({ text }) => text);
}

/** For a file that a command cannot go on without. */
export function invalidFile(path: string, problems: readonly Problem[]): HallpassError {
  return new HallpassError("invalid", truncateList(describeProblems(path, problems), 20).join("\n"));
}

export function unknownName(noun: string, name: string, known: readonly string[]): HallpassError {
  const meant = nearest(name, known);
  const advice = meant ? `Did you mean ${printable(meant)}?` : "It has none.";
  return new HallpassError("usage", `The configuration has no ${noun} named ${printable(name)}. ${advice}`);
}
