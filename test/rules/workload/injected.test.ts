import { expect, test } from "vitest";
import { decide } from "../../../rules/admission/decide.ts";
import { AllowlistIndex } from "../../../rules/matching/allowlist-index.ts";
import { uninjector } from "../../../rules/workload/injected.ts";
import { allowlist, compiled, decideOn, digest, image, now, pod, workloadOf } from "../../support/objects.ts";

const uninject = uninjector({
  presets: ["eks", "aks"],
  env: ["HTTP_PROXY"],
  volumes: [{ name: "trust", type: "configMap", mountPath: "/etc/trust" }],
});
const token = { projected: { sources: [{ serviceAccountToken: { audience: "sts.amazonaws.com", path: "token" } }] } };
const mountPath = "/var/run/secrets/eks.amazonaws.com/serviceaccount";
const withVolume = (source, mount = {}, name = "aws-iam-token") =>
  pod({ volumes: [{ name, ...source }], container: { volumeMounts: [{ name, mountPath, readOnly: true, ...mount }] } });
const admits = (object, document = allowlist()) =>
  decide(
    uninject(workloadOf(object)),
    { profile: "autopilot", allowlists: new AllowlistIndex([compiled(document)]) },
    now,
  ).allowed;

test.each([
  withVolume(token),
  withVolume(token, { mountPath: "/var/run/secrets/azure/tokens" }, "azure-identity-token"),
  withVolume({ configMap: { name: "c" } }, { mountPath: "/etc/trust" }, "trust"),
  pod({ container: { env: [{ name: "AWS_ROLE_ARN" }, { name: "AZURE_CLIENT_ID" }, { name: "HTTP_PROXY" }] } }),
])("what the cluster injects needs no entry (%#)", (object) => {
  expect([admits(object), decideOn(object, [allowlist()]).allowed]).toEqual([true, false]);
});

test.each([
  withVolume({ hostPath: { path: "/" } }),
  withVolume({ secret: { secretName: "s" } }),
  withVolume({ projected: { sources: [...token.projected.sources, { secret: { name: "s" } }] } }),
  withVolume(token, { mountPath: "/usr/bin" }),
  withVolume(token, { readOnly: false }),
  withVolume(token, {}, "another-name"),
  pod({ container: { env: [{ name: "LD_PRELOAD" }] } }),
])("a look-alike does (%#)", (object) => {
  expect(admits(object)).toBe(false);
});

test("a value that a strict allowlist fixes stays fixed", () => {
  const [pinned, env] = [`${image}@${digest("a")}`, (value) => [{ name: "AWS_REGION", value }]];
  const strict = allowlist({ annotations: { "hallpass.io/strict": "true" }, entry: { image: pinned, env: env("a") } });
  expect(["a", "b"].map((value) => admits(pod({ container: { image: pinned, env: env(value) } }), strict))).toEqual([
    true,
    false,
  ]);
});
