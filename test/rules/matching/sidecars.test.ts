import fc from "fast-check";
import { expect, test } from "vitest";
import { coverageOf, explainNoConnect } from "../../../rules/admission/connect.ts";
import { allowlistsUsed, decide } from "../../../rules/admission/decide.ts";
import { readAllowlist } from "../../../rules/allowlist/read.ts";
import { needsOf } from "../../../rules/constraints/profiles.ts";
import { generateAllowlist } from "../../../rules/generation/generate.ts";
import { AllowlistIndex } from "../../../rules/matching/allowlist-index.ts";
import { arbitraryPod, seeded } from "../../support/arbitrary-pods.ts";
import {
  allowlist,
  compiled,
  decideOn,
  meshed,
  meshInit,
  mismatches,
  now,
  pod,
  sidecarAllowlist,
  workloadOf,
} from "../../support/objects.ts";

const mesh = sidecarAllowlist();
const used = (object, documents = [mesh], profile = "autopilot") => {
  const decision = decide(
    workloadOf(object),
    { profile, allowlists: new AllowlistIndex(documents.map(compiled)) },
    now,
  );
  return decision.allowed && allowlistsUsed(decision).map(({ name }) => name);
};
const mounting = (name = "host") => ({ volumeMounts: [{ name, mountPath: "/host" }] });
const hostVolume = (path = "/run/mesh") => ({ volumes: [{ name: "host", hostPath: { path } }] });

test("one file serves every pod that gets the sidecar", () => {
  const labelled = { labels: { "cloud.google.com/matching-allowlist": "agent" } };
  expect(used(meshed({ container: { image: "anything", command: ["sh"] } }))).toEqual(["mesh"]);
  expect(used(meshed({ hostPID: true }), [mesh, allowlist()])).toEqual(["agent", "mesh"]);
  expect(used(meshed({ hostPID: true, metadata: labelled }), [mesh, allowlist()])).toEqual(["agent", "mesh"]);
});

test.each([
  ["the application's own capability", { container: { securityContext: meshInit.securityContext } }],
  ["the sidecar's image and command as the application", { container: { ...meshInit, name: "main" } }],
  ["another command", { sidecar: { command: ["sh"] } }],
  ["no command", { sidecar: { command: undefined } }],
  ["an argument", { sidecar: { args: ["--exec=sh"] } }],
  ["a variable", { sidecar: { env: [{ name: "LD_PRELOAD" }] } }],
  ["a hook", { sidecar: { lifecycle: { postStart: { exec: { command: ["sh"] } } } } }],
  ["another image", { sidecar: { image: "mesh2" } }],
  ["more privilege", { sidecar: { securityContext: { privileged: true } } }],
  ["a mount", { sidecar: mounting("code"), volumes: [{ name: "code" }] }],
  ["a second copy", { initContainers: [meshInit, { ...meshInit, name: "again" }] }],
  ["an ephemeral copy", { ephemeralContainers: [{ ...meshInit, name: "debug" }] }],
  ["a shared process namespace", { shareProcessNamespace: true }],
  ["an unsafe sysctl", { securityContext: { sysctls: [{ name: "kernel.shmmax" }] } }],
  ["the host's network", { hostNetwork: true }],
])("it does not admit %s, though it has every exemption", (_, fields) => {
  expect(used(meshed(fields), [sidecarAllowlist({ criteria: { hostNetwork: true } })])).toBe(false);
});

test("it covers no whole pod, even one that names it", () => {
  const whole = allowlist({ annotations: { "hallpass.io/sidecar": "true" } });
  expect(used(pod(), [whole])).toBe(false);
  expect(used(pod({ metadata: { labels: { "cloud.google.com/matching-allowlist": "agent" } } }), [whole])).toBe(false);
});

test("a host path is the sidecar's alone, and only the one that is listed", () => {
  const documents = [sidecarAllowlist({ entry: mounting(), criteria: hostVolume() })];
  const verdicts = [hostVolume(), hostVolume("/"), { ...hostVolume(), container: mounting() }].map((fields) =>
    used(meshed({ sidecar: mounting(), ...fields }), documents),
  );
  expect(verdicts).toEqual([["mesh"], false, false]);
});

test.each([
  [{ annotations: { "hallpass.io/namespaces": "elsewhere" } }, "namespace: tools is not one of elsewhere"],
  [{ annotations: { "hallpass.io/expires": "2020-01-01" } }, "expired"],
  [{ exemptions: [] }, "exemptions: autogke-default-linux-capabilities is not listed"],
  [{ entry: { command: ["other"] } }, 'initContainers[mesh-init].command: is ["iptables-setup"]'],
])("its own terms hold, and a denial explains them: %j", (fields, words) => {
  expect(mismatches(meshed(), sidecarAllowlist(fields))).toEqual([expect.stringContaining(words)]);
});

test("a denial of the rest does not blame the sidecar", () => {
  const { needs, closest } = decideOn(meshed({ hostPID: true, hostIPC: true }), [mesh, allowlist()]);
  expect([needs.map(({ exemption }) => exemption), closest.differences]).toEqual([
    ["autogke-disallow-hostnamespaces"],
    ["hostIPC: is not permitted"],
  ]);
});

test("what the pod sets for all its containers stays the pod's to answer for", () => {
  const off = { securityContext: { seccompProfile: { type: "Unconfined" } } };
  const narrow = sidecarAllowlist({ exemptions: ["autogke-default-linux-capabilities"] });
  const annotations = { "container.apparmor.security.beta.kubernetes.io/mesh-init": "unconfined" };
  expect(used(meshed(off), [mesh], "baseline")).toBe(false);
  expect(used(meshed(off), [narrow, allowlist()], "baseline")).toEqual(["agent", "mesh"]);
  expect(used(meshed({ metadata: { annotations } }), [mesh], "baseline")).toBe(false);
});

test("a pod gets the verdict with the sidecar that it gets without", () => {
  const underAnyProfile = sidecarAllowlist({
    criteria: { securityContext: { appArmorProfile: { type: "Unconfined" } } },
  });
  const inject = ({ spec, ...object }) => ({
    ...object,
    spec: { ...spec, initContainers: [meshInit, ...(spec.initContainers ?? [])] },
  });
  const property = fc.property(arbitraryPod, arbitraryPod, (listed, other) => {
    const workload = workloadOf(listed);
    const documents = [
      underAnyProfile,
      generateAllowlist({ workload, needs: needsOf(workload, "autopilot") }, "own", false).document,
    ];
    expect(used(inject(listed), documents)).toEqual(["own", "mesh"]);
    expect(Boolean(used(inject(other), documents))).toBe(Boolean(used(other, documents)));
  });
  fc.assert(property, { ...seeded, numRuns: 100 });
});

test("no-connect guards the sidecar's container, and leaves the application's open", () => {
  const policy = { profile: "autopilot", allowlists: new AllowlistIndex([compiled(mesh)]) };
  const refusal = (object, ...containers) =>
    explainNoConnect(coverageOf(workloadOf(object), policy, now), { action: "exec", containers })?.[0];
  expect([refusal(meshed(), "main"), refusal(meshed())]).toEqual([undefined, undefined]);
  expect(refusal(meshed(), "mesh-init")).toContain("it matches mesh");
  expect(refusal(meshed({ hostPID: true }), "main")).toContain("none matches");

  const debugged = (targetContainerName) =>
    meshed({ ephemeralContainers: [{ name: "debug", image: "busybox", targetContainerName }] });
  expect(["mesh-init", "main", undefined].map((target) => refusal(debugged(target), "debug"))).toEqual([
    expect.stringContaining("it matches mesh"),
    undefined,
    undefined,
  ]);
});

test.each(["a", "z"])("no-connect holds beside an open sidecar allowlist named %s", (name) => {
  const open = sidecarAllowlist({ name, annotations: { "autopilot.gke.io/no-connect": "false" } });
  const policy = { profile: "autopilot", allowlists: new AllowlistIndex([open, mesh].map(compiled)) };
  const coverage = coverageOf(workloadOf(meshed()), policy, now);
  expect(explainNoConnect(coverage, { action: "exec", containers: ["mesh-init"] })?.[0]).toContain("matches mesh.");
});

test("only a sidecar allowlist may have no containers, and its command is never a pattern", () => {
  const errors = (document) => readAllowlist(document).fieldErrors?.map(({ message }) => message);
  expect(errors(sidecarAllowlist({ annotations: { "hallpass.io/sidecar": "false" } }))).toEqual(["missing"]);
  expect(errors(sidecarAllowlist({ criteria: { initContainers: [] } }))).toEqual(["missing"]);
  expect(
    errors(sidecarAllowlist({ annotations: { "hallpass.io/patterns": "true" }, entry: { command: ["^.*$"] } })),
  ).toEqual(["a sidecar's command cannot be a pattern"]);
});

test("only the first 64 containers of a list can be sidecars", () => {
  const copies = (length) => Array.from({ length }, (_, at) => ({ ...meshInit, name: `mesh-${at}` }));
  const roomy = sidecarAllowlist({ criteria: { initContainers: copies(65) } });
  expect([64, 65].map((count) => decideOn(meshed({ initContainers: copies(count) }), [roomy]).allowed)).toEqual([
    true,
    false,
  ]);
});
