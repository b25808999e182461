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
  expect(sayOnce(texts.map(unplacedWarning))).toEqual([`${texts[0]} (and 1 more like it)`, texts[2]]);
});
