import { expect, test } from "vitest";
import { records } from "../../schemas/nats/records.ts";

const anyId = new Proxy({}, { get: () => "a" });
const matches = (filter: string, key: string) =>
  new RegExp(`^${filter.replaceAll(".", "\\.").replaceAll("*", "[^.]+").replace(">", ".+")}$`).test(key);

test.each(Object.entries(records))(
  "a key of %s is matched by its own filter, and by no other",
  (name, { store, key }) => {
    const matching = Object.entries(records).filter(([, it]) => it.store === store && matches(it.filter(), key(anyId)));
    expect(matching.map(([name]) => name)).toEqual([name]);
  },
);

test("of the catalog's entries, only a removal expires", () => {
  const ends = [{}, { content: {} }, { refusal: {} }].map((it) => records.entry.expiresAt({ generation: 1, ...it }));
  expect(ends.map(Number.isFinite)).toEqual([true, false, false]);
});
