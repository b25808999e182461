import { HallpassError } from "../../schemas/errors.ts";
import type { FieldPath, Problem } from "../../schemas/problem.ts";
import { printable } from "../text/printable.ts";

/** Stops the reading of a file that cannot be read any further. */
export class UnreadableFile extends HallpassError {
  readonly problem: Problem;

  constructor(problem: Problem) {
    super("invalid", `${problem.message}. ${problem.remedy}`);
    this.problem = problem;
  }
}

export function formatField(path: FieldPath): string {
  const steps = path.map((step) => {
    if (typeof step === "number") return `[${step}]`;
    return /^\w{1,100}$/.test(String(step)) ? `.${String(step)}` : `["${printable(String(step), 100)}"]`;
  });
  return steps.join("").replace(/^\./, "");
}

/** `agent.yaml:12: matchingCriteria.hostPid: unknown field. Did you mean hostPID?` */
export function formatProblem(file: string, { line, field, message, remedy }: Problem): string {
  const place = `${printable(file, 1024)}${line === undefined ? "" : `:${line}`}`;
  return `${place}: ${field ? `${field}: ` : ""}${message}. ${remedy}`;
}
