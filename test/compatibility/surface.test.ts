import { expect, test } from "vitest";
import { promisedNames, surface } from "./surface.ts";

const [promised, current] = [new Set(promisedNames()), surface()];

test("every name in surface.txt still exists", () => {
  const existing = new Set(current.map(({ id }) => id));
  expect([...promised].filter((id) => !existing.has(id))).toEqual([]);
});

test("every name that the manual shows is in surface.txt", () => {
  const unlisted = current.filter(({ id, isDocumented }) => isDocumented && !promised.has(id)).map(({ id }) => id);
  expect(unlisted, "Add these to test/compatibility/surface.txt").toEqual([]);
});
