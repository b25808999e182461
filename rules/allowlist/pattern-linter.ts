import type { FieldErrorDetail } from "../../schemas/problem.ts";
import type { FieldErrors } from "../documents/problems.ts";
import { Budget, withinBudget } from "../patterns/budget.ts";
import type { Program } from "../patterns/program.ts";
import type { Matcher, TextMatcher } from "./patterns.ts";

export interface Pattern extends Matcher {
  text: string;
  program: Program;
}

/** One question about a pattern. It gives the warning, if the answer calls for one. */
export type PatternCheck = (pattern: Pattern, budget: Budget) => FieldErrorDetail | undefined;

/** So that one intricate pattern leaves enough for the others in its file. */
const stepsPerCheck = 500_000;

export const cannotTell: FieldErrorDetail = {
  message: "it could not be told whether the pattern admits more than it seems to",
  remedy: "Read it with care. Simpler patterns, or fewer in one file, can be checked.",
};

/** Asks each question of each of a file's patterns once, within one budget. */
export class PatternLinter {
  readonly #budget = new Budget();
  readonly #answers = new Map<PatternCheck, Map<string, FieldErrorDetail | undefined>>();

  /** Gives only the first warning that it finds. Literals need no check. */
  warn(matchers: readonly TextMatcher[], checks: readonly PatternCheck[], errors: FieldErrors): void {
    for (const { text, program, test } of matchers) {
      if (!program) continue;
      for (const check of checks) {
        const warning = this.#answer(check, { text, program, test });
        if (!warning) continue;
        errors.warn(warning.message, warning.remedy);
        return;
      }
    }
  }

  #answer(check: PatternCheck, pattern: Pattern): FieldErrorDetail | undefined {
    const answers = this.#answers.get(check) ?? new Map<string, FieldErrorDetail | undefined>();
    this.#answers.set(check, answers);
    if (!answers.has(pattern.text)) {
      const answer = withinBudget(() => ({ warning: check(pattern, new Budget(stepsPerCheck, this.#budget)) }));
      answers.set(pattern.text, answer ? answer.warning : cannotTell);
    }
    return answers.get(pattern.text);
  }
}
