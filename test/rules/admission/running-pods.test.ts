import { expect, test } from "vitest";
import {
  admittedBy,
  dependentWorkloads,
  matchingAllowlistNames,
  usableBy,
} from "../../../rules/admission/running-pods.ts";
import { AllowlistIndex } from "../../../rules/matching/allowlist-index.ts";
import { allowlist, compiled, meshed, now, pod, sidecarAllowlist, workloadOf } from "../../support/objects.ts";

const running = (image, family = image, spec = {}) => ({
  workload: workloadOf(pod({ container: { image }, ...spec })),
  profile: "autopilot",
  family,
  digests: [],
});
const list = (name, image, annotations?) => compiled(allowlist({ name, annotations, entry: { image } }));
const expired = { "hallpass.io/expires": "2020-01-01" };
const index = new AllowlistIndex([
  list("a", "both"),
  list("b", "both"),
  list("only", "one"),
  list("idle", "none"),
  list("old", "old", expired),
  list("0-old", "one", expired),
]);
const pods = [running("both"), running("one"), running("one"), running("one", "other"), running("old")];

test("workloads are counted once, for what admits them now or else for what last did", () => {
  expect(Object.fromEntries(dependentWorkloads(pods, index, now))).toEqual({ a: 1, only: 2, old: 1 });
});

test("a pod that someone has debugged still depends on its allowlist", () => {
  const debugged = running("one", "one", { ephemeralContainers: [{ name: "debug", image: "busybox" }] });
  expect([admittedBy(debugged, index, now), matchingAllowlistNames(debugged, index)]).toEqual([
    ["only"],
    ["0-old", "only"],
  ]);
});

const withSidecar = { ...running("shop"), workload: workloadOf(meshed()) };
const meshes = new AllowlistIndex(["a", "b"].map((name) => compiled(sidecarAllowlist({ name }))));

test("a pod runs on every sidecar allowlist that fits it", () => {
  expect(matchingAllowlistNames(withSidecar, meshes)).toEqual(["a", "b"]);
});

test("each of a sidecar's allowlists is usable, and of a pod's own only the one that it names", () => {
  const naming = running("both", "f", { metadata: { labels: { "cloud.google.com/matching-allowlist": "b" } } });
  expect(usableBy(withSidecar, meshes, now).map(({ name }) => name)).toEqual(["a", "b"]);
  expect(usableBy(naming, index, now).map(({ name }) => name)).toEqual(["b"]);
});
