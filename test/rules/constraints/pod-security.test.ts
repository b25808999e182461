import { expect, test } from "vitest";
import { decide } from "../../../rules/admission/decide.ts";
import { lintAllowlist } from "../../../rules/allowlist/lint.ts";
import { profiles } from "../../../rules/constraints/profiles.ts";
import { AllowlistIndex } from "../../../rules/matching/allowlist-index.ts";
import { profileNames } from "../../../schemas/kubernetes/profiles.ts";
import { borderlinePods } from "../../support/borderline-pods.ts";
import { compiled, generated, needsIn, now, pod, workloadOf } from "../../support/objects.ts";

const admits = (document, object, profile) =>
  decide(workloadOf(object), { profile, allowlists: new AllowlistIndex([compiled(document)]) }, now).allowed;

test.each(profileNames)("in %s, a generated allowlist admits its pod, and leaves nothing unlimited", (profile) => {
  const needy = borderlinePods(300).filter((object) => needsIn(profile, object).length > 0);
  for (const object of needy) {
    const document = generated(object, { profile });
    expect([admits(document, object, profile), lintAllowlist(compiled(document), now)], JSON.stringify(object)).toEqual(
      [true, []],
    );
  }
  expect(new Set(needy.flatMap((object) => needsIn(profile, object)))).toEqual(
    new Set(profiles[profile].map(({ exemption }) => exemption)),
  );
});

test.each([
  [{ seLinuxOptions: { type: "spc_t" } }, { seLinuxOptions: { type: "unconfined_t" } }],
  [{ seLinuxOptions: { type: "spc_t" } }, { seLinuxOptions: { user: "spc_t" } }],
  [{}, { seccompProfile: { type: "Unconfined" } }],
  [{}, { appArmorProfile: { type: "Unconfined" } }],
  [{}, { runAsUser: 0 }],
])("what is generated for %j does not admit %j", (before, after) => {
  const [old, wider] = [before, after].map((securityContext) => pod({ container: { securityContext } }));
  expect(admits(generated(old, { profile: "restricted" }), wider, "restricted")).toBe(false);
});

test("leave to run as root is for the container that had it", () => {
  const withRoot = (name) =>
    pod({
      containers: ["a", "b"].map((it) => ({
        name: it,
        image: it,
        securityContext: { runAsUser: it === name ? 0 : 1 },
      })),
    });
  expect(admits(generated(withRoot("a"), { profile: "restricted" }), withRoot("b"), "restricted")).toBe(false);
});
