import { RE2JS, RE2JSException } from "re2js";
import { limits } from "../../schemas/limits.ts";
import type { FieldError, FieldPath } from "../../schemas/problem.ts";
import { FieldErrors } from "../documents/problems.ts";
import type { Program } from "../patterns/program.ts";
import { printable } from "../text/printable.ts";

/** Tests a whole string against one or more literals and patterns. */
export interface Matcher {
  test(value: string): boolean;
}

/** One literal, or one pattern. */
export interface TextMatcher extends Matcher {
  readonly text: string;
  readonly isPattern: boolean;
  /** Only a pattern that compiled has one. */
  readonly program?: Program;
}

export interface AnyOf extends Matcher {
  readonly members: readonly TextMatcher[];
}

export function isPattern(text: string): boolean {
  return text.startsWith("^") && text.endsWith("$");
}

/** A name never starts with `^`, so for ConfigMaps and Secrets that is enough. */
export function isNamePattern(text: string): boolean {
  return text.startsWith("^");
}

/** What an allowlist must say to match `value` and nothing else. */
export function matchingOnly(value: string): string {
  return isPattern(value) ? `^${RE2JS.quote(value)}$` : value;
}

export function anyOf(members: readonly TextMatcher[]): AnyOf {
  const literals = new Set(members.flatMap(({ text, isPattern }) => (isPattern ? [] : text)));
  const patterns = members.filter(({ isPattern }) => isPattern);
  return { members, test: (value) => literals.has(value) || patterns.some((pattern) => pattern.test(value)) };
}

/** What is wrong with a setting whose every item is a pattern. */
export function patternFieldErrors(items: readonly string[], at: FieldPath): FieldError[] {
  const [errors, patterns] = [new FieldErrors(at), new Patterns()];
  for (const [position, item] of items.entries()) patterns.matcher(item, errors.at(position), () => true);
  return errors.refusals;
}

class Literal implements TextMatcher {
  readonly text: string;
  readonly isPattern = false;

  constructor(text: string) {
    this.text = text;
  }

  test(value: string): boolean {
    return value === this.text;
  }
}

const nothing: TextMatcher = { text: "^$.", isPattern: true, test: () => false };

/** Compiles the patterns of one file, each once, within the file's limits. A faulty one matches nothing. */
export class Patterns {
  readonly #compiled = new Map<string, TextMatcher>();
  #instructionsLeft: number = limits.patternInstructionsPerFile;

  matcher(text: string, errors = new FieldErrors(), isRegex = isPattern): TextMatcher {
    if (!isRegex(text)) return new Literal(text);
    return this.#compiled.get(text) ?? this.#compile(text, errors) ?? nothing;
  }

  #compile(text: string, errors: FieldErrors): TextMatcher | undefined {
    if (text.length > limits.patternLength)
      return errors.refuse(
        `the pattern is longer than the limit of ${limits.patternLength} characters`,
        "Shorten it, or split it into several.",
      );
    try {
      const regex = this.#instructionsLeft > 0 ? RE2JS.compile(text) : undefined;
      this.#instructionsLeft -= regex?.programSize() ?? 0;
      if (!regex || this.#instructionsLeft < 0)
        return errors.refuse(
          `the file's patterns compile to more than the limit of ${limits.patternInstructionsPerFile} instructions`,
          "Use + or * in place of large counted repeats.",
        );
      const program = regex.re2().prog;
      const matcher: TextMatcher = { text, isPattern: true, program, test: (value) => regex.testExact(value) };
      this.#compiled.set(text, matcher);
      return matcher;
    } catch (error) {
      if (!(error instanceof RE2JSException)) throw error;
      return errors.refuse(
        `not a valid pattern: ${printable(error.message.replace(/^error parsing regexp: /, ""))}`,
        "Use RE2 syntax, which has no look-around or back-references.",
      );
    }
  }
}
