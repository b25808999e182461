import fc from "fast-check";
import { RE2JS } from "re2js";
import { expect, test } from "vitest";
import { Budget, OverBudget } from "../../../rules/patterns/budget.ts";
import { findText } from "../../../rules/patterns/find-text.ts";
import { effort, seeded } from "../../support/arbitrary-pods.ts";

const isWithin = (pattern, ...others) => findText([pattern], others, new Budget()) === undefined;

test.each([
  ["^a[0-9]$", "^a.*$", true],
  ["^a.*$", "^a[0-9]$", false],
  ["^(a|b)+$", "^(a*b*)*$", true],
  ["^(?s:.*)$", "^.*$", false],
  ["^a|b$", "^[ab]$", true],
  ["^a.b$", "^a\\.b$", false],
  ["^(?i)k$", "^[kK]$", false],
  ["^[kK]$", "^(?i)k$", true],
  ["^(?i)σ$", "^[σΣ]$", false],
  ["^\\pL$", "^[^0-9]$", true],
  ["^a$b$", "^x$", true],
  ["^a\\b-$", "^a-$", true],
  ["^ab$", "^a\\bb$", false],
])("%s is within %s: %s", (pattern, other, expected) => {
  expect(isWithin(pattern, other)).toBe(expected);
});

test("several patterns may cover one together", () => {
  expect([isWithin("^[a-c]$", "^a$", "^[bc]$"), isWithin("^[a-d]$", "^a$", "^[bc]$")]).toEqual([true, false]);
});

test("patterns that take exponential time run out of budget", () => {
  expect(() => isWithin("^[ab]*a[ab]{40}$", "^[ab]*a[ab]{40}$")).toThrow(OverBudget);
});

const { pattern } = fc.letrec((of) => ({
  pattern: fc.oneof(
    { maxDepth: 3 },
    fc.constantFrom("a", "b", ".", "[ab]", "[^a]", "(?i:a)", "(?s:.)", "^", "$", "\\b", "(?m:$)", ""),
    fc.tuple(of("pattern"), of("pattern")).map(([a, b]) => a + b),
    fc.tuple(of("pattern"), of("pattern")).map(([a, b]) => `(${a}|${b})`),
    fc.tuple(of("pattern"), fc.constantFrom("*", "+", "?", "{2}")).map(([a, repeat]) => `(${a})${repeat}`),
  ),
}));
const longer = (texts: string[]) => ["", ...texts.flatMap((text) => [..."abA\n-"].map((it) => text + it))];
const texts = longer(longer(longer([""])));

test("it agrees with the matcher", () => {
  fc.assert(
    fc.property(pattern, pattern, (wanted, unwanted) => {
      const [one, other] = [RE2JS.compile(wanted), RE2JS.compile(unwanted)];
      const isExample = (text) => one.testExact(text) && !other.testExact(text);
      const found = findText([wanted], [unwanted], new Budget());
      if (found === undefined) expect(texts.filter(isExample)).toEqual([]);
      else if (!/\\b|\(\?m/.test(wanted + unwanted)) expect(isExample(found), found).toBe(true);
    }),
    { ...seeded, numRuns: 300 * effort },
  );
});
