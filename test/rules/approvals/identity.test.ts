import fc from "fast-check";
import { expect, test } from "vitest";
import { identityFault, matchesIdentity } from "../../../rules/approvals/identity.ts";
import { workflow } from "../../support/sigstore.ts";

test.each([
  workflow,
  "alice+passes@example.com",
  String.raw`^https://github\.com/example/.+$`,
  "^https://github.com/example/.*$",
  String.raw`^https:\/\/github\.com\/example\/[^/]+\/.*@refs\/tags\/v.*$`,
  String.raw`^(?i)https://github\.com/(example|example-labs)/.*$`,
  String.raw`^https://github\.com/team-[12][ab](/.*)?$`,
  String.raw`^.+@example\.com$`,
  "^(alice|bob)@gmail.com$",
  "^.+@example.com$",
  String.raw`^spiffe://example\.org/.+$`,
  String.raw`^[a-z-]+@project\.iam\.gserviceaccount\.com$`,
])("%s names its owner", (identity) => {
  expect(identityFault(identity)).toBeUndefined();
});

test.each([
  "^.*$",
  "^.+$",
  "^(.*)$",
  String.raw`^[\s\S]*$`,
  String.raw`^\S{1,200}$`,
  "^(?s).*$",
  "^.*@.*$",
  String.raw`^.+@.+\.com$`,
  String.raw`^.*example\.com$`,
  String.raw`^.+@example\.com.*$`,
  String.raw`^.+@gmail\.com$`,
  "^.+@(example|gmail).com$",
  String.raw`^.+@yahoo\.com$`,
  String.raw`^.+@cloudbuild\.gserviceaccount\.com$`,
  "^.+@corp.example.com$",
  "^alice@example.co.uk$",
  "^spiffe://.+$",
  String.raw`^.+@.+\.iam\.gserviceaccount\.com$`,
  String.raw`^alice@example\.com|.*$`,
  "^.*@refs/heads/main$",
  "^.*/example/passes/.*$",
  "^https://.*$",
  String.raw`^https://github\.com/.*$`,
  String.raw`^https://github\.com/example.*$`,
  String.raw`^https://github\.com/[^/]+/passes/.*$`,
  String.raw`^https://github\.com/(example/)?.*$`,
  String.raw`^.*https://github\.com/example/.*$`,
  String.raw`^https://github\.com/example/.*|.+$`,
])("%s admits anyone", (identity) => {
  expect(identityFault(identity)?.message).toContain("admits anyone");
});

test.each([".*", "*", "https://github.com/example/.+", "^https://github.com/example/", "*@example.com", "a|b"])(
  "%s is not taken for an identity that nobody has",
  (identity) => {
    expect(identityFault(identity)?.message).toContain("looks like a pattern");
  },
);

test("a pattern must be RE2's", () => {
  expect(identityFault("^(?=a)a@example.com$")?.message).toContain("not a valid pattern");
});

test("an identity matches whole", () => {
  expect(matchesIdentity(workflow, workflow)).toBe(true);
  expect(matchesIdentity(workflow, `${workflow}-of-mine`)).toBe(false);
  expect(matchesIdentity("alice@example.com", "alice@exampleXcom")).toBe(false);
  expect(matchesIdentity("^alice@example\\.com|bob@example\\.com$", "alice@example.com.evil.org")).toBe(false);
});

test("a workflow on a branch that is named like an address is not that address", () => {
  const pattern = String.raw`^.+@example\.com$`;
  expect(matchesIdentity(pattern, "alice@example.com")).toBe(true);
  expect(matchesIdentity(pattern, "https://github.com/evil/a/w.yaml@refs/heads/alice@example.com")).toBe(false);
});

test("no pattern that passes matches a stranger who imitates it", () => {
  const parts = [
    "https://",
    "github\\.com",
    "/",
    "example",
    "/passes",
    "@",
    "\\.com",
    ".*",
    ".+",
    "[^/]+",
    "|",
    "\\w*",
  ];
  const strangers = [
    "https://github.com/stranger/passes",
    "https://github.com/example-stranger/passes",
    "https://github.com/stranger/example/passes@example.com",
    "https://stranger.org/github.com/example/passes",
    "example@stranger.com",
    "a@strangerexample.com",
    "a@example.com.stranger.com",
  ];
  let passed = 0;
  fc.assert(
    fc.property(fc.array(fc.constantFrom(...parts), { minLength: 1, maxLength: 7 }), (chosen) => {
      const pattern = `^${chosen.join("")}$`;
      if (identityFault(pattern)) return;
      passed++;
      expect(strangers.filter((it) => matchesIdentity(pattern, it))).toEqual([]);
    }),
    { seed: 22, numRuns: 2000 },
  );
  expect(passed).toBeGreaterThan(100);
});
