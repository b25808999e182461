import { expect, test } from "vitest";
import { decide } from "../../../rules/admission/decide.ts";
import { AllowlistIndex } from "../../../rules/matching/allowlist-index.ts";
import { borderlinePods } from "../../support/borderline-pods.ts";
import { allowlist, compiled, generated, mismatches, needsIn, now, pod, workloadOf } from "../../support/objects.ts";

const forGke = allowlist({ exemptions: ["autogke-disallow-hostnamespaces"] });
const unconfined = pod({ container: { securityContext: { seccompProfile: { type: "Unconfined" } } } });

test("it asks all that autopilot and baseline do, and about CDI annotations", () => {
  for (const object of borderlinePods(300)) {
    const asked = new Set([...needsIn("autopilot", object), ...needsIn("baseline", object)]);
    if (JSON.stringify(object.metadata).includes("cdi.k8s.io/")) asked.add("hallpass-cdi-annotations");
    expect(new Set(needsIn("standard", object)), JSON.stringify(object)).toEqual(asked);
  }
});

test("a file for GKE covers what GKE would not have asked about, and nothing that it would", () => {
  const logs = (readOnly) => ({
    volumes: [{ name: "logs", hostPath: { path: "/var/log" } }],
    container: { volumeMounts: [{ name: "logs", mountPath: "/logs", readOnly }] },
  });
  const { volumes, container } = logs(undefined);
  const withLogs = allowlist({ exemptions: forGke.exemptions, criteria: { volumes }, entry: container });
  expect([mismatches(unconfined, forGke), mismatches(pod(logs(true)), withLogs)]).toEqual([[], []]);
  expect(mismatches(pod(logs(false)), withLogs)).toEqual(["exemptions: autogke-no-write-mode-hostpath is not listed"]);
});

test("its limits still hold, and in baseline it covers only what it lists", () => {
  const limited = {
    ...forGke,
    metadata: { name: "a", annotations: { "hallpass.io/limits": '{"hallpass-seccomp":[]}' } },
  };
  expect(mismatches(unconfined, limited)).toHaveLength(1);
  const allowlists = new AllowlistIndex([compiled(forGke)]);
  expect(decide(workloadOf(unconfined), { profile: "baseline", allowlists }, now).allowed).toBe(false);
});

test("an exact file must list each exemption", () => {
  expect(mismatches(unconfined, generated(unconfined, { profile: "autopilot" }))).toEqual([
    "exemptions: hallpass-seccomp is not listed",
  ]);
});
