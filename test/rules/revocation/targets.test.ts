import { expect, test } from "vitest";
import { describeMistake, mistakenName } from "../../../rules/revocation/targets.ts";
import { revocationStatus } from "../../../rules/status/revocations.ts";
import { revocationOf } from "../../support/signing.ts";

const entry = (path, name, kind = "WorkloadAllowlist") => ({
  source: "main",
  path,
  content: { documents: [{ kind, name }] },
});
const meant = (given, ...entries) => mistakenName(given, entries)?.files.map(({ path }) => path);

test.each(["a.yaml", "team/a.yaml", "main/team/a.yaml", "s3://bucket/team/a.yaml", "./bucket/team/a.yaml"])(
  "%s is taken for a file",
  (given) => expect(meant(given, entry("team/a.yaml", "x"), entry("team/data.yaml", "y"))).toEqual(["team/a.yaml"]),
);

test("an allowlist's name is no mistake, whatever else has it, even if its file is deleted", () => {
  const policy = entry("p.yaml", "x", "TracingPolicy");
  expect(meant("x", { ...policy, refusal: { names: ["x"] } })).toEqual(["p.yaml"]);
  expect(meant("x", policy, entry("a.yaml", "x"))).toBeUndefined();
  expect(meant("x", policy, { source: "main", path: "a.yaml", removal: { names: ["x"] } })).toBeUndefined();
  expect(meant("a.yaml", entry("a.yaml", "a.yaml"))).toBeUndefined();
});

test("a refused file's names and the reason stay text in the command", () => {
  const file = { source: "main", path: "a\u001b.yaml", refusal: { names: ["$(id)"] } };
  expect(
    describeMistake("a.yaml", { is: "a file", files: [file] }, "it's bad")
      .split("\n")
      .slice(1),
  ).toEqual(["To revoke the allowlists of main/a\\u001b.yaml:", "  hallpass revoke '$(id)' --reason 'it'\\''s bad'"]);
});

test("a new lifting names the clusters that are away, and an old one does not", () => {
  const clusters = ["reporting", "silent", "never reported"].map((state) => ({
    name: state,
    state,
    revocations: new Map(),
  }));
  const unconfirmed = (options) =>
    revocationStatus(revocationOf("x", { lifted: true }), clusters, new Map(), options).unconfirmed.map(
      ({ why }) => why,
    );
  expect([unconfirmed({ isNew: true }), unconfirmed(undefined)]).toEqual([["silent", "never reported"], []]);
});
