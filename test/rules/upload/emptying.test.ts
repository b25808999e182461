import { expect, test } from "vitest";
import { afterEmptying, afterFilesSeen } from "../../../rules/upload/emptying.ts";

const [filled, emptied] = [
  { source: "main", filledIn: "here" },
  { source: "main", emptiedUpTo: 7 },
];

test("an empty listing does not undo the news of a file that came after it", () => {
  const emptying = { source: "main", revision: 7 };
  expect(afterEmptying(filled, filled, emptying)).toEqual(emptied);
  expect(afterEmptying(filled, undefined, emptying)).toEqual({ ...filled, ...emptied });
  expect(afterEmptying(emptied, filled, { ...emptying, revision: 8 })).toBeUndefined();
});

test("a listing with files ends an emptying only if it came later, and every removal is in the catalog", () => {
  const after = (before, awaitsRemovals) => afterFilesSeen(emptied, before, { place: "here", awaitsRemovals });
  expect([after(filled, false), after(emptied, true), after(emptied, false)]).toEqual([
    emptied,
    { ...filled, ...emptied },
    filled,
  ]);
});
