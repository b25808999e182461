import { describe, expect, test } from "vitest";
import { decide } from "../../../rules/admission/decide.ts";
import { readAllowlist } from "../../../rules/allowlist/read.ts";
import { formatPath, parsePath, splitPaths } from "../../../rules/exact/path.ts";
import { canonicalQuantity } from "../../../rules/exact/quantity.ts";
import { coverWorkloads } from "../../../rules/generation/cover.ts";
import { targetsAmong, withFreeFields } from "../../../rules/generation/targets.ts";
import { AllowlistIndex } from "../../../rules/matching/allowlist-index.ts";
import { uninjector } from "../../../rules/workload/injected.ts";
import {
  allowlist,
  compiled,
  decideOn,
  digest,
  documentsIn,
  generated,
  image,
  meshed,
  mismatches,
  now,
  pod,
  workloadOf,
  yaml,
} from "../../support/objects.ts";

const main = {
  image: `${image}:1`,
  args: ["--cluster=eu", "run"],
  env: [
    { name: "MODE", value: "careful" },
    { name: "CLUSTER", value: "eu" },
  ],
  volumeMounts: [{ name: "work", mountPath: "/work" }],
};
const init = (name) => ({ name, image: `${image}:1` });
const agent = ({ container = {}, ...spec } = {}) =>
  pod({
    initContainers: [init("verify"), init("unpack")],
    volumes: [{ name: "work", emptyDir: {} }],
    container: { ...main, ...container },
    ...spec,
  });
const withEnv = (...env) => agent({ container: { env } });
const [mode, cluster] = main.env;

function widened(document, object, { free = [], anyTag = false, sidecars = [] } = {}) {
  const targets = targetsAmong([{ workload: workloadOf(object), profile: "standard" }], sidecars);
  const all = coverWorkloads(withFreeFields(targets, free, anyTag), [compiled(document)]);
  expect(all).toHaveLength(1);
  return documentsIn(yaml(all[0].document))[0];
}

test.each([
  [agent({ container: { image: `${image}:2` } }), `containers[main].image: ${image}:2 does not match ${image}:1`],
  [withEnv({ ...mode, value: "rash" }, cluster), "containers[main].env[MODE].value: is not the pinned value"],
  [withEnv(cluster, mode), "containers[main].env: is not in the pinned order"],
  [withEnv(cluster), "containers[main].env[MODE]: is missing"],
  [withEnv(mode, cluster, { ...mode, value: "rash" }), "containers[main].env[MODE]: is not in the pinned pod"],
  [withEnv(mode, cluster, { name: "NEW" }), "containers[main].env: NEW is not listed"],
  [agent({ container: { args: ["--cluster=eu"] } }), 'containers[main].args[1]: is missing, but "run" is pinned'],
  [agent({ initContainers: [init("unpack")] }), "initContainers[verify]: is missing"],
  [agent({ initContainers: [init("unpack"), init("verify")] }), "initContainers: is not in the pinned order"],
  [agent({ serviceAccountName: "admin" }), 'serviceAccountName: is "admin", but "default" is pinned'],
  [agent({ securityContext: { runAsUser: 0 } }), "securityContext.runAsUser: is 0, but is pinned as unset"],
  [agent({ fieldOfTomorrow: false }), "fieldOfTomorrow: is false, but is pinned as unset"],
  [agent({ fieldOfTomorrow: {} }), "fieldOfTomorrow: is not in the pinned pod"],
  [
    agent({ container: { volumeMounts: [{ ...main.volumeMounts[0], mountPropagation: "Bidirectional" }] } }),
    'containers[main].volumeMounts[/work].mountPropagation: is "Bidirectional", but is pinned as unset',
  ],
  [
    agent({ ephemeralContainers: [{ ...main, name: "debug" }] }),
    "ephemeralContainers[debug]: is not in the pinned pod",
  ],
])("a denial names the one field that differs: %#", (object, line) => {
  expect(mismatches(object, generated(agent()))).toEqual([line]);
});

test("a volume cannot change its kind, nor a pod gain a CDI annotation", () => {
  expect(mismatches(agent({ volumes: [{ name: "work", image: { reference: "evil" } }] }), generated(agent()))).toEqual([
    'volumes[work].image.reference: is "evil", but is pinned as unset',
    "volumes[work].emptyDir: is missing",
  ]);
  const asking = (device) => agent({ metadata: { annotations: { "cdi.k8s.io/a": device, "cdi.k8s.io/b": "x/y=0" } } });
  expect(mismatches(asking("x/y=0"), generated(asking("x/y=1")))).toEqual([
    'metadata.annotations[cdi.k8s.io/a]: is "x/y=0", but "x/y=1" is pinned',
  ]);
});

test("labels, other annotations, another spelling of the image, and the order of volumes are free", () => {
  const two = [{ name: "work" }, { name: "more", emptyDir: {} }];
  const document = generated(agent({ volumes: two, container: { image: "nginx" } }));
  const other = agent({
    metadata: { labels: { a: "b" }, annotations: { c: "d" } },
    volumes: two.toReversed(),
    container: { image: "docker.io/library/nginx:latest" },
  });
  expect(mismatches(other, document)).toEqual([]);
});

test("a digest is pinned in place of the tag, and one that someone lists for a pinned tag is admitted", () => {
  const at = (reference) => agent({ container: { image: `${image}${reference}` } });
  const byDigest = generated(at(`:1@${digest("a")}`));
  const listed = {
    ...generated(agent()),
    containerImageDigests: [{ containerName: "main", imageDigests: [digest("a")] }],
  };
  const admitted = (document) =>
    [":1", `@${digest("a")}`, `:1@${digest("b")}`].map((it) => decideOn(at(it), [document]).allowed);
  expect([admitted(byDigest), admitted(listed)]).toEqual([
    [false, true, false],
    [true, true, false],
  ]);
});

test("what the cluster injects is overlooked, unless the allowlist pins it", () => {
  const uninject = uninjector({ presets: [], env: ["PROXY", "MODE"], volumes: [] });
  const allowlists = new AllowlistIndex([compiled(generated(agent()))]);
  const admits = (object) => decide(uninject(workloadOf(object)), { profile: "standard", allowlists }, now).allowed;
  expect(
    [withEnv({ name: "PROXY", value: "p" }, mode, cluster), withEnv({ ...mode, value: "rash" }, cluster)].map(admits),
  ).toEqual([true, false]);
});

describe("a credential", () => {
  const withSecret = (secret) =>
    agent({
      container: {
        command: ["sh", "-c", `login --password '${secret}'`],
        args: [`--token=${secret}`, "--api-key", secret],
        env: [
          { name: "DB_PASSWORD", value: secret },
          { name: "DB", value: `mysql://app:${secret.replace(" ", "")}@db` },
        ],
        livenessProbe: { exec: { command: ["ping", `--password=${secret}`] } },
        lifecycle: { preStop: { httpGet: { port: 1, httpHeaders: [{ name: "X-Api-Key", value: secret }] } } },
      },
      volumes: [{ name: "work", csi: { driver: "d", volumeAttributes: { secret } } }],
    });

  test.each(["hunter2", "hunter2 !"])(
    "is pinned by its hash, and is in neither the file nor a denial: %s",
    (secret) => {
      const document = generated(withSecret(secret));
      const lines = mismatches(withSecret("hunter3"), document);
      expect(mismatches(withSecret(secret), document)).toEqual([]);
      expect(lines).toHaveLength(8);
      expect(JSON.stringify([document, lines, mismatches(withSecret(secret), generated(agent()))])).not.toContain(
        "hunter",
      );
    },
  );

  test("stays out of a strict file too", () => {
    const object = pod({
      container: { ...withSecret("hunter2").spec.containers[0], image: `${image}@${digest("a")}`, volumeMounts: [] },
    });
    const document = generated(object, { strict: true });
    expect([JSON.stringify(document).includes("hunter"), mismatches(object, document)]).toEqual([false, []]);
  });

  test("is not added to an allowlist that is not exact, which could only print it", () => {
    const probing = pod({ container: { livenessProbe: { exec: { command: ["ping", "--token=hunter2"] } } } });
    for (const object of [probing, pod({ container: { args: ["--token=hunter2"] } })])
      expect(() => widened(allowlist(), object)).toThrow(/^(?!.*hunter2).*generate the allowlist anew/);
  });

  test("is never an image's tag", () => {
    const { metadata } = generated(pod({ container: { image: "secret:v1" } }));
    expect(metadata.annotations["hallpass.io/exact"]).toContain("secret:v1");
  });

  test("cannot be stood in for by its hash", () => {
    const document = generated(withEnv({ name: "TOKEN", value: "hunter2" }));
    const [hash] = JSON.stringify(document).match(/[0-9a-f]{64}/);
    expect(mismatches(withEnv({ name: "TOKEN", value: hash }), document)).toHaveLength(1);
  });
});

describe("loosening", () => {
  const elsewhere = withEnv(mode, { name: "CLUSTER", value: "us" });

  test.each([
    "containers[main].env[CLUSTER]",
    "containers[main].env[CLUSTER].value",
    "containers[*].env[CLUSTER]",
    "containers[0].env[1]",
    "spec.template.spec.containers[main].env.CLUSTER",
  ])("--free %s frees that field alone, and the file says so", (path) => {
    const document = generated(agent(), { free: [path] });
    expect(document.metadata.annotations["hallpass.io/free"]).toMatch(/^containers\[main\]\.env\[CLUSTER\]/);
    expect(document).toEqual(generated(elsewhere, { free: [path] }));
    expect(
      [elsewhere, withEnv({ ...mode, value: "rash" }, cluster)].map((it) => mismatches(it, document).length),
    ).toEqual([0, 1]);
  });

  test("a free argument keeps its flag and its place", () => {
    const document = generated(agent(), { free: ["containers[main].args[0]"] });
    const admits = (...args) => decideOn(agent({ container: { args } }), [document]).allowed;
    expect([admits("--cluster=us", "run"), admits("--other=us", "run"), admits("run", "--cluster=us")]).toEqual([
      true,
      false,
      false,
    ]);
  });

  test.each([
    ["volumes[work].hostPath.path", (it) => ({ volumes: [{ name: "work", hostPath: { path: `/${it}` } }] })],
    ["volumes[work].configMap.name", (name) => ({ volumes: [{ name: "work", configMap: { name } }] })],
    ["containers[main].command[1]", (it) => ({ container: { command: ["run", it] } })],
    ["containers[main].envFrom[0].secretRef.name", (name) => ({ container: { envFrom: [{ secretRef: { name } }] } })],
    ["serviceAccountName", (serviceAccountName) => ({ serviceAccountName })],
  ])("%s is opened in matchingCriteria too, in a new file and in an updated one", (path, having) => {
    const [a, b] = ["a", "b"].map((it) => agent(having(it)));
    const documents = [generated(a), generated(a, { free: [path] }), widened(generated(a), a, { free: [path] })];
    expect(documents.map((it) => decideOn(b, [it]).allowed)).toEqual([false, true, true]);
  });

  test("nor can it be dropped, or become another flag beside an argument that takes any text", () => {
    const having = (...args) => agent({ container: { args } });
    const document = generated(having("--password", "p@ss!", "--cluster=eu"), { free: ["containers[main].args[2]"] });
    const others = [["--cluster=us"], ["--exec=evil"], []].map((last) => having("--password", "p@ss!", ...last));
    expect(others.map((it) => decideOn(it, [document]).allowed)).toEqual([true, false, false]);
  });

  test("a new version inherits a free flag, and not a position that now holds something else", () => {
    const version = (tag, ...args) => agent({ container: { image: `${image}:${tag}`, args } });
    const first = generated(version(1, "--cluster=eu", "eu"), { free: ["containers[main].args[*]"] });
    const document = widened(first, version(2, "--cluster=eu", "/bin/agent"));
    const pods = [
      version(1, "--cluster=us", "us"),
      version(2, "--cluster=us", "/bin/agent"),
      version(2, "--cluster=eu", "/bin/evil"),
    ];
    expect(pods.map((it) => decideOn(it, [document]).allowed)).toEqual([true, true, false]);
  });

  test("a value that a chart leaves empty can be freed", () => {
    const document = generated(withEnv({ name: "CLUSTER", value: "" }), {
      free: ["containers[main].env[CLUSTER].value"],
    });
    expect(mismatches(withEnv(cluster), document)).toEqual([]);
  });

  test("--any-tag admits any tag of the same repository", () => {
    for (const document of [
      generated(agent(), { anyTag: true }),
      widened(generated(agent()), agent(), { anyTag: true }),
    ]) {
      const images = [`${image}:2`, `${image}@${digest("a")}`, "other:1"];
      expect(images.map((image) => decideOn(agent({ container: { image } }), [document]).allowed)).toEqual([
        true,
        true,
        false,
      ]);
    }
  });

  test.each([
    ["containers[main].env[CLUSTR]", "Did you mean containers[main].env[CLUSTER]?"],
    ["containers[main]", "is a whole container"],
    ["*", "Write it as a denial does"],
    ["nodeSelector", "It may be free already"],
  ])("--free %s is refused", (path, remedy) => {
    expect(() => generated(agent(), { free: [path] })).toThrow(remedy);
  });
});

test("an update admits the old version and the new, and no mix of the two", () => {
  const version = (tag, value) => agent({ container: { image: `${image}:${tag}`, env: [{ name: "MODE", value }] } });
  const document = widened(generated(version(1, "a")), version(2, "b"));
  const all = [version(1, "a"), version(2, "b"), version(1, "b"), version(2, "a")];
  expect(all.map((it) => decideOn(it, [document]).allowed)).toEqual([true, true, false, false]);
  expect(widened(document, version(2, "b"))).toEqual(document);
  expect(mismatches(version(2, "c"), document)).toEqual(["containers[main].env[MODE].value: is not the pinned value"]);
});

test("a sidecar's allowlist pins its container and that one's volumes, and nothing of the pod", () => {
  const injected = (sidecar = {}, volume = { emptyDir: {} }, more = {}) =>
    meshed({
      sidecar: { args: ["-p", "1"], volumeMounts: [{ name: "v", mountPath: "/v" }], ...sidecar },
      volumes: [{ name: "v", ...volume }],
      ...more,
    });
  const document = generated(injected(), { sidecars: ["mesh-init"] });
  const admitted = (given) =>
    [
      injected({}, undefined, { serviceAccountName: "other", container: { image: "app" } }),
      injected({ args: ["1", "-p"] }),
      injected({}, { configMap: { name: "mine" } }),
    ].map((it) => decideOn(it, [given]).allowed);
  expect([document.metadata.name, admitted(document)]).toEqual(["mesh-init", [true, false, false]]);
  expect(admitted(widened(document, injected({ args: ["1", "-p"] }), { sidecars: ["mesh-init"] }))).toEqual([
    true,
    true,
    false,
  ]);
  expect(() => generated(injected(), { sidecars: ["absent"] })).toThrow('no container is named "absent"');
});

test.each([
  [{ "hallpass.io/exact": "true" }, "plain text"],
  [{ "hallpass.io/exact": "" }, "it lists no container"],
  [{ "hallpass.io/exact": "containers: [" }, "not valid YAML"],
  [{ "hallpass.io/free": "hostAliases" }, "it does nothing without hallpass.io/exact"],
  [{ "hallpass.io/exact": "containers: [{name: a}]", "hallpass.io/free": "*" }, "is not a field"],
  [{ "hallpass.io/exact": "containers: [{name: a}]", "hallpass.io/free": "containers[a" }, "is not a field"],
])("%j is an error, and never an allowlist that pins nothing", (annotations, words) => {
  expect(readAllowlist(allowlist({ annotations })).fieldErrors).toMatchObject([
    { message: expect.stringContaining(words) },
  ]);
});

test.each(["A", "a.b/c", "a]b", '"', "*", "a,b", "a\nb", "", "é"])(
  "an item named %j has a path that reads back",
  (name) => {
    const text = formatPath([{ name: "env" }, { name, isItem: true }, { name: "value" }]);
    expect(splitPaths(`${text}, ${text}\n`).map(parsePath)).toEqual([0, 1].map(() => ["env", name, "value"]));
  },
);

test.each([
  ["1024Mi", "1Gi"],
  ["0.5Gi", "512Mi"],
  [1, "1000m"],
  ["1e3", "1k"],
  ["0", 0],
])("the quantities %j and %j are one", (a, b) => {
  expect([canonicalQuantity(a), canonicalQuantity(a) === canonicalQuantity("7")]).toEqual([
    canonicalQuantity(b),
    false,
  ]);
});
