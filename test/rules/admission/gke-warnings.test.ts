import { describe, expect, test } from "vitest";
import { decide } from "../../../rules/admission/decide.ts";
import { gkeWarnings } from "../../../rules/admission/gke-warnings.ts";
import { AllowlistIndex } from "../../../rules/matching/allowlist-index.ts";
import {
  allowlist,
  compiled,
  digest,
  generated,
  image,
  meshed,
  meshInit,
  now,
  pod,
  sidecarAllowlist,
  workloadOf,
} from "../../support/objects.ts";

/** It throws for a pod that Hallpass refuses. */
function warningsFor(object, documents, profile = "standard"): string[] {
  const [workload, allowlists] = [workloadOf(object), new AllowlistIndex([documents].flat().map(compiled))];
  const decision = decide(workload, { profile, allowlists }, now);
  if (!decision.allowed) throw new Error(`refused: ${decision.closest?.differences}`);
  return gkeWarnings(workload, decision, allowlists).map(({ text }) => text);
}

const differing = (difference: string, name = "agent") =>
  `GKE would refuse this: the pod differs from allowlist ${name} in ${difference}`;
const noSidecars = "GKE would refuse this: it has no sidecar allowlists";
const naming = (name: string) => ({ metadata: { labels: { "cloud.google.com/matching-allowlist": name } } });
const annotations = { "hallpass.io/patterns": "true" };
const secured = (securityContext) => ({ securityContext });
const runtimeDefault = secured({ appArmorProfile: { type: "RuntimeDefault" } });
const byPattern = (field: string, pattern: string) =>
  `${field}: matches only the pattern "${pattern}", and GKE takes none there`;

describe("a container", () => {
  const adding = (...add) => secured({ capabilities: { add } });
  const dropping = (...drop) => secured({ capabilities: { drop } });
  const taking = (type, name) => ({ envFrom: [{ [type]: { name } }] });

  test.each([
    [{}, runtimeDefault, "securityContext.appArmorProfile: is unset, not RuntimeDefault"],
    [
      { image: "nginx:1" },
      { image: "docker.io/library/nginx" },
      "image: nginx:1 is not spelt as docker.io/library/nginx",
    ],
    [{ image: "docker.io/a/b" }, { image: "a/b" }, "image: docker.io/a/b is not spelt as a/b"],
    [{ image: "a" }, { image: "^a:.*$" }, "image: a is not spelt as ^a:.*$"],
    [adding("BPF"), adding("ALL"), "securityContext.capabilities.add: BPF is not listed by that name"],
    [adding("CAP_BPF"), adding("BPF"), "securityContext.capabilities.add: CAP_BPF is not listed by that name"],
    [adding("bpf"), adding("BPF"), "securityContext.capabilities.add: bpf is not listed by that name"],
    [dropping("ALL"), dropping("KILL"), "securityContext.capabilities.drop: KILL is not dropped by that name"],
    [dropping("all"), dropping("ALL"), "securityContext.capabilities.drop: ALL is not dropped by that name"],
    [taking("secretRef", "ab"), taking("secretRef", "^a.*"), byPattern("envFrom.secretRef", "^a.*")],
    [taking("configMapRef", "ab"), taking("configMapRef", "^a.$"), byPattern("envFrom.configMapRef", "^a.$")],
    [{ command: ["run", "x"] }, { command: ["run", "^.$"] }, byPattern("command", "^.$")],
    [
      { volumeMounts: [{ name: "v", mountPath: "/v" }] },
      {
        volumeMounts: [
          { name: "^.$", mountPath: "/v" },
          { name: "v", mountPath: "/w" },
        ],
      },
      byPattern("volumeMounts[v].name", "^.$"),
    ],
    [
      { volumeDevices: [{ name: "v", devicePath: "/v" }] },
      { volumeDevices: [{ name: "^.$", devicePath: "/v" }] },
      byPattern("volumeDevices[v].name", "^.$"),
    ],
  ])("with %j and the entry %j is warned of, unless the entry is spelt as it is", (container, entry, difference) => {
    const object = pod({ container });
    expect(warningsFor(object, allowlist({ annotations, entry }))).toEqual([
      differing(`containers[main].${difference}`),
    ]);
    expect(warningsFor(object, allowlist({ annotations, entry: container }))).toEqual([]);
  });

  test.each([
    [{}, secured({ appArmorProfile: { type: "Unconfined" } })],
    [runtimeDefault, {}],
    [runtimeDefault, runtimeDefault],
    [{}, secured({ privileged: true })],
    [{}, { livenessProbe: { exec: { command: ["ok"] } }, args: ["-v"], env: [{ name: "A" }] }],
    [{ image: `${image}:1@${digest("a")}` }, {}],
    [{ image: `${image}:1` }, { image: "^.*/agent$" }],
    [{ image: `${image}:1` }, { image: "^.*/agent:1$" }],
    [{}, { image: `${image}:latest` }],
    [{ image: `nginx@${digest("a")}` }, { image: `docker.io/library/nginx@${digest("a")}` }],
    [
      { args: ["-v"], env: [{ name: "A" }] },
      { args: ["^-.$"], env: [{ name: "^.$" }] },
    ],
    [dropping("ALL", "KILL"), dropping("KILL")],
    [taking("secretRef", "ab"), { envFrom: [{ secretRef: { name: "^a." } }, { secretRef: { name: "ab" } }] }],
  ])("with %j and the entry %j is not", (container, entry) => {
    expect(warningsFor(pod({ container }), allowlist({ entry }))).toEqual([]);
  });

  test("may come from a mirror by a listed digest", () => {
    const containerImageDigests = [{ containerName: "main", imageDigests: [digest("a")] }];
    expect(
      warningsFor(pod({ container: { image: `mirror@${digest("a")}` } }), allowlist({ containerImageDigests })),
    ).toEqual([]);
  });

  test("may name its profile anywhere, and must if the allowlist does for the whole pod", () => {
    const annotated = { annotations: { "container.apparmor.security.beta.kubernetes.io/main": "runtime/default" } };
    for (const document of [allowlist({ entry: runtimeDefault }), allowlist({ criteria: runtimeDefault })]) {
      expect(warningsFor(pod(), document)).toHaveLength(1);
      expect(warningsFor(pod(runtimeDefault), document)).toEqual([]);
      expect(warningsFor(pod({ metadata: annotated }), document)).toEqual([]);
    }
  });

  test("is held to the same among the init containers", () => {
    const setup = { name: "setup", image };
    expect(
      warningsFor(
        pod({ initContainers: [setup] }),
        allowlist({ criteria: { initContainers: [{ ...setup, ...runtimeDefault }] } }),
      ),
    ).toEqual([expect.stringContaining("initContainers[setup].securityContext.appArmorProfile")]);
  });

  test("whose probe has a credential is warned of without it", () => {
    const object = pod({ container: { livenessProbe: { exec: { command: ["ok", "--password=hunter2hunter2"] } } } });
    const warnings = warningsFor(object, generated(object));
    expect(warnings).toEqual([expect.stringContaining("livenessProbe.exec.command: matches only the pattern")]);
    expect(warnings[0]).not.toContain("hunter2");
  });
});

describe("a volume", () => {
  const disk = (fields) => ({ gcePersistentDisk: fields });
  const warningsOf = (volume, ...entries) =>
    warningsFor(
      pod({ volumes: [{ name: "v", ...volume }] }),
      allowlist({ annotations, criteria: { volumes: entries.map((entry) => ({ name: "v", ...entry })) } }),
    );

  test.each([
    [{ configMap: { defaultMode: 0o755 } }, {}, "configMap.defaultMode: 0755 is not listed"],
    [{ configMap: { name: "ab" } }, { configMap: { name: "^a." } }, byPattern("configMap.name", "^a.")],
    [{ hostPath: { path: "/a" } }, { hostPath: { path: "^/.$" } }, byPattern("hostPath.path", "^/.$")],
    [{}, { name: "^.$" }, byPattern("name", "^.$")],
    [disk({ fsType: "xfs" }), disk({}), "gcePersistentDisk.fsType: xfs is not listed"],
    [disk({ partition: 1 }), {}, "gcePersistentDisk.partition: 1 is not listed"],
  ])("%j with the entry %j is warned of, unless another entry spells it out", (volume, entry, difference) => {
    expect(warningsOf(volume, entry)).toEqual([differing(`volumes[v].${difference}`)]);
    expect(warningsOf(volume, entry, volume)).toEqual([]);
  });

  test.each([
    { configMap: { name: "a", defaultMode: 0o644 } },
    { secret: { defaultMode: 0o400 } },
    disk({ partition: 0 }),
  ])("%j needs only its name", (volume) => {
    expect(warningsOf(volume, {})).toEqual([]);
  });
});

describe("a pod", () => {
  test.each(["hostNetwork", "hostIPC"])("must have the allowlist's %s", (field) => {
    const document = allowlist({ criteria: { [field]: true } });
    expect(warningsFor(pod(), document)).toEqual([differing(`${field}: the allowlist has it, and the pod does not`)]);
    expect(warningsFor(pod({ [field]: true }), document)).toEqual([]);
  });

  test("that says hostUsers: true needs an allowlist that does, which generate writes", () => {
    const object = pod({ hostUsers: true });
    expect(warningsFor(object, allowlist())).toEqual([
      differing("hostUsers: the pod says true, and the allowlist does not"),
    ]);
    expect(warningsFor(object, generated(object))).toEqual([]);
    expect(warningsFor(pod(), allowlist({ criteria: { hostUsers: true } }))).toEqual([]);
  });

  test.each([
    ["sysctl", secured({ sysctls: [{ name: "kernel.msgmax" }] })],
    ["procMount", { container: secured({ procMount: "Unmasked" }) }],
    ["hostProcess", secured({ windowsOptions: { hostProcess: true } })],
    ["iscsi", { volumes: [{ name: "v", iscsi: {} }] }],
  ])("with %s has no exemption on GKE", (word, fields) => {
    expect(warningsFor(pod(fields), allowlist({ criteria: { volumes: [{ name: "v" }] } }))).toEqual([
      expect.stringMatching(`${word}.*has no exemption for that$`),
    ]);
  });

  test("is held to GKE's constraints, whatever the profile", () => {
    const object = pod({ hostPID: false, volumes: [{ name: "v", iscsi: {} }] });
    expect(warningsFor(object, [], "baseline")).toEqual([expect.stringContaining("iscsi")]);
  });

  test.each([
    { container: secured({ seccompProfile: { type: "Unconfined" } }) },
    { metadata: { annotations: { "hallpass.io/devices.main": "example.com/serial=all" } } },
  ])("that needs an allowlist only here may differ from it: %j", (fields) => {
    const document = allowlist({ annotations: { "hallpass.io/devices": "example.com/serial=all" } });
    expect(warningsFor(pod({ hostPID: false, ...fields }), document)).toEqual([]);
  });

  test("may match another entry on GKE", () => {
    const containers = [
      { name: "main", image, ...runtimeDefault },
      { name: "other", image },
    ];
    expect(warningsFor(pod(), allowlist({ criteria: { containers } }))).toEqual([]);
    expect(warningsFor(pod(naming("agent")), allowlist({ criteria: { containers } }))).toHaveLength(1);
  });

  test.each([{}, { "hallpass.io/namespaces": "other" }, { "hallpass.io/strict": "true" }])(
    "may match another allowlist on GKE, with the annotations %j",
    (annotations) => {
      const documents = [allowlist({ entry: runtimeDefault }), allowlist({ name: "other", annotations })];
      expect(warningsFor(pod(), documents)).toEqual([]);
      expect(warningsFor(pod(naming("agent")), documents)).toHaveLength(1);
    },
  );
});

describe("a pod that needs no allowlist", () => {
  const plain = allowlist({ criteria: { hostPID: false } });
  const labelled = (fields = {}) => pod({ hostPID: false, ...naming("agent"), ...fields });

  test.each([
    [{ container: { args: ["-v"] } }, 'containers[main].args: "-v" is not listed'],
    [{ container: { name: "other" } }, "containers[other].name: must be main, since the pod names its allowlist"],
    [{ container: { image: "other" } }, `containers[main].image: other does not match ${image}`],
    [
      { container: secured({ capabilities: { add: ["KILL"] } }) },
      "containers[main].securityContext.capabilities.add: KILL is not listed",
    ],
    [{ volumes: [{ name: "v", emptyDir: {} }] }, "volumes[v]: is not listed"],
  ])("is held to the one that it names: %j", (fields, difference) => {
    expect(warningsFor(labelled(fields), plain)).toEqual([differing(difference)]);
    expect(warningsFor(pod({ hostPID: false, ...fields }), plain)).toEqual([]);
  });

  test("must have that one's host namespaces", () => {
    expect(warningsFor(labelled(), allowlist())).toEqual([expect.stringContaining("hostPID")]);
  });

  test("is not held to what only Hallpass reads", () => {
    const annotations = {
      "hallpass.io/namespaces": "other",
      "hallpass.io/strict": "true",
      "hallpass.io/expires": "2020-01-01",
    };
    expect(warningsFor(labelled(), allowlist({ annotations, criteria: { hostPID: false, hostUsers: false } }))).toEqual(
      [],
    );
  });

  test("must not name one that is missing", () => {
    expect(warningsFor(labelled(naming("gone")), plain)).toEqual([
      "GKE would refuse this: the label cloud.google.com/matching-allowlist names allowlist gone, which is missing",
    ]);
    expect(warningsFor(labelled(naming("")), plain)).toEqual([]);
  });
});

describe("a pod with a covered sidecar", () => {
  test("is warned of", () => {
    expect(warningsFor(meshed(), sidecarAllowlist())).toEqual([noSidecars]);
    expect(warningsFor(meshed(naming("mesh")), sidecarAllowlist())).toEqual([noSidecars]);
  });

  test("is told how it differs from the allowlist that it names", () => {
    expect(
      warningsFor(meshed(naming("agent")), [sidecarAllowlist(), allowlist({ criteria: { hostPID: false } })]),
    ).toEqual([noSidecars, differing("initContainers[mesh-init]: has no entry of its own (image mesh)")]);
  });

  test("is not warned of if GKE has an allowlist for all of it", () => {
    const whole = allowlist({
      annotations: { "hallpass.io/namespaces": "other" },
      criteria: { hostPID: false, initContainers: [meshInit] },
    });
    expect(warningsFor(meshed(), [sidecarAllowlist(), whole])).toEqual([]);
  });
});
