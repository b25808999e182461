import { expect, test } from "vitest";
import { sayOnce, unplacedWarning, warningAt } from "../../../rules/text/warnings.ts";

const at = (place, words) => warningAt(place, (it) => `${it}: ${words}`);

test("a warning is said of its first place, with a count of the others", () => {
  const warnings = [..."abcdef"].map((place) => at(place, "open"));
  expect(sayOnce([warnings[0], at("a", "late"), ...warnings.slice(1)])).toEqual([
    "a: open (and 5 more like it: b, c, d, …)",
    "a: late",
  ]);
});

test("other files are named before other lines of the first", () => {
  const warnings = ["a:1", "a:2", "a:3", "b:1", "b:2", "c:1"].map((text) => {
    return { text, kind: "open", place: text[0], line: Number(text[2]) };
  });
  expect(sayOnce(warnings)).toEqual(["a:1 (and 5 more like it: b:1, c:1, line 2, …)"]);
});

test("a quoted value or a subscript makes no other warning, and a field does", () => {
  const texts = ['containers[a].env: "A" differs', 'containers[b].env: "B" differs', 'containers[b].args: "B" differs'];
  expect(sayOnce(texts.map((it) => unplacedWarning(it)))).toEqual([
    `${texts[0]} (and 1 more like it: containers[b].env "B")`,
    texts[2],
  ]);
});

test("one that says something else is named before those that say the same, with what it says", () => {
  const warnings = [...[..."abcde"].map((place) => at(place, 'admits "x".')), at("f", 'admits "y".')];
  expect(sayOnce(warnings)).toEqual(['a: admits "x". (and 5 more like it: f with "y", b, c, …)']);
});

test("warnings of one topic are one, whatever their words", () => {
  const texts = ["env: A is not listed", "env: B is not listed", "env: C has no value or is not listed"];
  expect(sayOnce(texts.map((it) => unplacedWarning(it, "env")))).toEqual([
    "env: A is not listed (and 2 more like it: B, C has no value or)",
  ]);
});
