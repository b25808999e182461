import fc from "fast-check";
import { RE2JS } from "re2js";
import { expect, test } from "vitest";
import { requiredText } from "../../../rules/allowlist/required-text.ts";
import { needsOf } from "../../../rules/constraints/profiles.ts";
import { AllowlistIndex } from "../../../rules/matching/allowlist-index.ts";
import { differences, matches } from "../../../rules/matching/match.ts";
import { pairUp } from "../../../rules/matching/pairing.ts";
import { seeded } from "../../support/arbitrary-pods.ts";
import { allowlist, compiled, decideOn, digest, now, pod, workloadOf } from "../../support/objects.ts";

test("the index finds every allowlist that trying each in turn would", () => {
  const listed = fc.constantFrom(
    "nginx",
    "r.io/a",
    "r.io/a:1",
    "^r\\.io/.*$",
    "^(.*/)?nginx$",
    "^.*$",
    "^r\\.io/a:latest$",
    "^x|r\\.io/b$",
  );
  const given = fc.constantFrom(
    "nginx",
    "docker.io/library/nginx:1",
    "r.io/a",
    "r.io/a:1",
    "r.io/b",
    `m.io/z@${digest("a")}`,
  );
  const document = fc.tuple(
    fc.array(listed, { minLength: 1, maxLength: 2 }),
    fc.constantFrom(undefined, "tools", "x", "^t.*$"),
    fc.boolean(),
  );
  let matched = 0;

  fc.assert(
    fc.property(
      fc.array(document, { maxLength: 20 }),
      fc.array(given, { minLength: 1, maxLength: 2 }),
      (specs, images) => {
        const containers = (images) => images.map((image, at) => ({ name: `c${at}`, image }));
        const all = specs.map(([images, namespaces, mirrored], at) =>
          compiled(
            allowlist({
              name: `a${at}`,
              annotations: namespaces && { "hallpass.io/namespaces": namespaces },
              criteria: { containers: containers(images) },
              containerImageDigests: mirrored ? [{ containerName: "c0", imageDigests: [digest("a")] }] : [],
            }),
          ),
        );
        const workload = workloadOf(pod({ containers: containers(images) }));
        const candidates = [...new AllowlistIndex(all).candidates(workload, needsOf(workload, "autopilot"))];
        for (const allowlist of all) {
          const comparison = { workload, needs: needsOf(workload, "autopilot"), allowlist };
          expect(matches(comparison, now)).toBe(differences(comparison, now).length === 0);
          if (matches(comparison, now) && ++matched) expect(candidates).toContain(allowlist);
        }
      },
    ),
    seeded,
  );
  expect(matched).toBeGreaterThan(100);
});

test.each([
  ["a repository", (at) => ({ entry: { image: `r.io/team-${at}/app` } })],
  ["a pattern", (at) => ({ entry: { image: `^(.*/)?team-${at}/app(:v[0-9]+)?$` } })],
  [
    "a namespace",
    (at) => ({ entry: { image: "r.io/team-7/app" }, annotations: { "hallpass.io/namespaces": `n${at}` } }),
  ],
])("among 500 allowlists that differ in %s, a review tries one, and a denial names it", (_, fields) => {
  const documents = Array.from({ length: 500 }, (_, at) => allowlist({ name: `a${at}`, ...fields(at) }));
  const object = pod({ container: { image: "r.io/team-7/app:v1" }, metadata: { namespace: "n7" } });
  expect(
    [...new AllowlistIndex(documents.map(compiled)).candidates(workloadOf(object), [])].map(({ name }) => name),
  ).toEqual(["a7"]);
  expect(decideOn({ ...object, spec: { ...object.spec, hostIPC: true } }, documents).closest.allowlist.name).toBe("a7");
});

test("of several matches, the first by name admits", () => {
  expect(decideOn(pod(), [allowlist({ name: "b" }), allowlist({ name: "a" })]).allowlist.name).toBe("a");
});

test("every match of a pattern contains its required text", () => {
  const piece = fc.constantFrom(
    ..."a a b b ab . ? * + | ( ) (?: (?i) [ab] [^a] []a] [a|(] [[:alpha:]] {0} {1,2} { \\. \\( \\| \\w \\Q \\E \\x61 \\b".split(
      " ",
    ),
  );
  const texts = fc.sample(fc.string({ unit: fc.constantFrom(..."aabbA.("), maxLength: 5 }), {
    ...seeded,
    numRuns: 150,
  });
  let checked = 0;
  for (const pieces of fc.sample(fc.array(piece, { maxLength: 6 }), { ...seeded, numRuns: 4000 })) {
    const pattern = `^${pieces.join("")}$`;
    const required = requiredText(pattern);
    let regex: RE2JS;
    try {
      regex = RE2JS.compile(pattern);
    } catch {
      continue;
    }
    for (const text of texts)
      if (required && regex.testExact(text) && ++checked) expect(text, pattern).toContain(required);
  }
  expect(checked).toBeGreaterThan(500);
});

test("pairing places as many items as every assignment could", () => {
  const best = ([row, ...rest], used = []) =>
    row
      ? Math.max(
          best(rest, used),
          ...row.map((fits, slot) => (fits && !used.includes(slot) ? 1 + best(rest, [...used, slot]) : 0)),
        )
      : 0;
  fc.assert(
    fc.property(fc.array(fc.array(fc.boolean(), { minLength: 4, maxLength: 4 }), { maxLength: 5 }), (table) => {
      const pairs = pairUp(
        [...table.keys()],
        [0, 1, 2, 3],
        (item, slot) => table[item][slot],
        (item, slot) => item === slot,
      );
      expect(pairs.size).toBe(best(table));
      expect([...pairs].every(([item, slot]) => table[item][slot])).toBe(true);
    }),
    seeded,
  );
});
