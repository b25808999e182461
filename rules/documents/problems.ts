import { HallpassError } from "../../schemas/errors.ts";
import type { FieldError, FieldPath, Problem } from "../../schemas/problem.ts";
import { printable } from "../text/printable.ts";
import { firstOfEachKind, type Warning } from "../text/warnings.ts";

/** Stops the reading of a file that cannot be read any further. */
export class UnreadableFile extends HallpassError {
  readonly problem: Problem;

  constructor(problem: Problem) {
    super("invalid", `${problem.message}. ${problem.remedy}`);
    this.problem = problem;
  }
}

/** Collects what is wrong with the part of a document that is being read. */
export class FieldErrors {
  readonly refusals: FieldError[];
  readonly warnings: FieldError[];
  readonly path: FieldPath;

  constructor(path: FieldPath = [], refusals: FieldError[] = [], warnings: FieldError[] = []) {
    this.path = path;
    this.refusals = refusals;
    this.warnings = warnings;
  }

  at(...steps: PropertyKey[]): FieldErrors {
    return new FieldErrors([...this.path, ...steps], this.refusals, this.warnings);
  }

  refuse(message: string, remedy: string): undefined {
    this.refusals.push({ path: this.path, message, remedy });
  }

  warn(message: string, remedy: string): void {
    this.warnings.push({ path: this.path, message, remedy });
  }

  /** Reads each item of a list, and keeps those that could be read. */
  each<T, R>(
    field: string,
    items: readonly T[] | undefined,
    read: (item: T, errors: FieldErrors) => R | R[] | undefined,
  ): R[] {
    return items?.flatMap((item, position) => read(item, this.at(field, position)) ?? []) ?? [];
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

export function asWarning(file: string, problem: Problem): Warning {
  return {
    text: formatProblem(file, problem),
    kind: kindOf(problem),
    place: printable(file, 1024),
    line: problem.line,
  };
}

/** For a record of one file, which keeps a problem's parts apart. The count joins the message. */
export function eachProblemOnce(problems: readonly Problem[]): Problem[] {
  const warnings = problems.map((problem) => ({ problem, kind: kindOf(problem), place: "", line: problem.line }));
  return firstOfEachKind(warnings).map(({ first: { problem }, others }) => ({
    ...problem,
    message: problem.message + others,
  }));
}

function kindOf({ message, remedy }: Problem): string {
  return `${message}. ${remedy}`;
}
