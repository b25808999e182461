import { afterAll, describe, expect, test } from "vitest";
import { hallpass, outputOf } from "../support/command.ts";
import {
  allowlist,
  decideOn,
  digest,
  documentsIn,
  generated,
  image,
  meshed,
  pod,
  synchronizer,
  yaml,
} from "../support/objects.ts";
import { Scratch } from "../support/scratch.ts";

const scratch = new Scratch();
afterAll(() => scratch.remove());

let files = 0;
const update = (text, objects, ...more) =>
  hallpass(["generate", "-", "--update", scratch.write(`${++files}.yaml`, text), ...more], { input: yaml(...objects) });
const admitted = (text, ...objects) => objects.map((it) => decideOn(it, documentsIn(text)).allowed);
const version = (tag, more = {}, fields = {}) => pod({ container: { image: `${image}:${tag}`, ...more }, ...fields });
const privileged = { securityContext: { privileged: true } };

test("a new version keeps the old one for a rollback, and its diff is shown", async () => {
  const [v1, v2] = [version(1), version(2, { args: ["--new"] })];
  const { status, stdout, stderr } = await update(yaml(generated(v1)), [v2]);
  expect([status, stderr]).toEqual([
    0,
    `agent: new-version\n  Container main may run the image ${image}:2.\n  Container main may take the argument "--new".\n`,
  ]);
  expect(admitted(stdout, v1, v2, version(1, { args: ["--new"] }))).toEqual([true, true, false]);
});

test.each([
  ["a privilege", version(2, privileged), "control the node"],
  ["a namespace", version(1, {}, { metadata: { namespace: "other" } }), "run in the namespace other"],
  ["another workload", pod({ metadata: { name: "b" }, container: { name: "b", image: "b" } }), "It is a new allowlist"],
])("it refuses %s without --allow-wider", async (_, object, reason) => {
  const file = yaml(generated(version(1)));
  const [refused, allowed] = await Promise.all([update(file, [object]), update(file, [object], "--allow-wider")]);
  expect(refused).toMatchObject({
    status: 1,
    stdout: "",
    stderr: expect.stringMatching(new RegExp(`${reason}.*add --allow-wider`, "s")),
  });
  expect([allowed.status, allowed.stderr.includes(reason), ...admitted(allowed.stdout, object)]).toEqual([
    0,
    true,
    true,
  ]);
});

test("a digest from another repository is not listed as a new version", async () => {
  const listing = allowlist({ containerImageDigests: [{ containerName: "main", imageDigests: [digest("a")] }] });
  const { status, stderr } = await update(yaml(listing), [
    pod({ container: { image: `evil.example/x@${digest("b")}` } }),
  ]);
  expect([status, stderr]).toEqual([1, expect.stringContaining("evil.example/x, since it has a new repository")]);
});

test("a renamed allowlist is still found among several workloads", async () => {
  const other = (tag) => pod({ metadata: { name: "other" }, container: { name: "other", image: `other:${tag}` } });
  const renamed = generated(version(1));
  renamed.metadata.name = "our-agent";
  const { stderr } = await update(yaml(renamed, generated(other(1))), [version(2), other(2)]);
  expect(stderr.match(/^\S+: .*/gm)).toEqual(["other: new-version", "our-agent: new-version"]);
});

test.each(["--prune", "--allow-wider"])("%s goes with --update", async (flag) => {
  const result = await hallpass(["generate", "-", flag], { input: yaml(pod()) });
  expect(result).toMatchObject({ status: 2, stderr: expect.stringContaining("go with --update") });
});

describe("--prune", () => {
  const greedy = version(
    1,
    { ...privileged, args: ["--old"], ports: [{ hostPort: 1 }], volumeMounts: [{ name: "root", mountPath: "/host" }] },
    { hostNetwork: false, hostIPC: true, volumes: [{ name: "root", hostPath: { path: "/" } }] },
  );

  test("leaves what generating anew would, with the file's own terms and comments", async () => {
    const withTerms = (document) => {
      Object.assign(document.metadata.annotations, {
        "hallpass.io/requesters": "ops",
        "hallpass.io/expires": "2099-01-01",
      });
      return document;
    };
    const both = await outputOf(update(`# Ours.\n${yaml(withTerms(generated(greedy)))}`, [version(2)]));
    const { status, stdout, stderr } = await update(both, [version(2)], "--prune");
    expect([status, documentsIn(stdout)]).toEqual([0, [withTerms(generated(version(2)))]]);
    expect([stdout.split("\n")[0], stderr]).toEqual([
      "# Ours.",
      expect.stringMatching(/^agent: narrower\n.*no longer be privileged/s),
    ]);
  });

  test("keeps each version that is given", async () => {
    const all = await outputOf(update(yaml(generated(version(1))), [version(2), version(3)]));
    const { stdout } = await update(all, [version(2), version(3)], "--prune");
    expect(admitted(stdout, version(1), version(2), version(3))).toEqual([false, true, true]);
  });

  test("drops an old digest, by the list and by the entry's name", async () => {
    const [v1, v2] = ["a", "b"].map((it) => pod({ container: { image: `${image}@${digest(it)}` } }));
    const { stdout } = await update(yaml(generated(v1, { strict: true })), [v2], "--prune");
    expect([stdout.includes("a".repeat(64)), ...admitted(stdout, v1, v2)]).toEqual([false, false, true]);
  });

  test("can be repeated for a strict allowlist whose variables change", async () => {
    const strict = (it) =>
      pod({ container: { image: `${image}@${digest(it)}`, env: [{ name: "A", value: it }], ...privileged } });
    let text = yaml(generated(strict("a"), { strict: true }));
    for (const next of ["b", "c"]) {
      text = await outputOf(update(text, [strict(next)], "--strict"));
      text = await outputOf(update(text, [strict(next)], "--strict", "--prune"));
      expect(documentsIn(text)).toEqual([generated(strict(next), { strict: true })]);
    }
  });

  test("keeps the comments of the items that stay, and drops a profile that is not needed", async () => {
    const text = [
      yaml(allowlist({ matchingCriteria: undefined })),
      "matchingCriteria:\n  hostPID: true\n  containers:",
      `    # Gone.\n    - {name: old, image: old}\n    # Stays.\n    - name: main\n      image: ${image}`,
      "      args:\n        - --old # Gone.\n        - --a # Stays.\n      securityContext: {appArmorProfile: {type: Unconfined}}\n",
    ].join("\n");
    const { stdout } = await update(text, [version(1, { args: ["--b", "--a"] })], "--prune");
    expect([stdout.match(/#.*/g), documentsIn(stdout)[0].matchingCriteria.containers]).toEqual([
      ["# Stays.", "# Stays."],
      [{ name: "main", image, args: ["--a", "--b"] }],
    ]);
  });

  test("drops an allowlist that nothing needs, and keeps other documents", async () => {
    const [gone, other] = [allowlist({ name: "gone", entry: { name: "x", image: "x" } }), synchronizer("s", ["a/*"])];
    const { stdout, stderr } = await update(
      `${yaml(gone)}---\n# Kept.\n${yaml(generated(version(1)), other)}`,
      [version(1)],
      "--prune",
    );
    expect([stdout, stderr]).toEqual([
      `# Kept.\n${yaml(generated(version(1)), other)}`,
      expect.stringContaining("gone: narrower"),
    ]);
  });

  test("prints no empty file", async () => {
    const result = await update(yaml(generated(pod())), [pod({ hostPID: false })], "--prune");
    expect(result).toMatchObject({ status: 1, stdout: "", stderr: expect.stringContaining("Delete its allowlists") });
  });
});

describe("a sidecar's allowlist", () => {
  const app = (tag, fields = {}) => meshed({ sidecar: { image: `mesh:${tag}` }, ...fields });
  const sidecar = generated(app(1), { sidecars: ["mesh-init"] });
  const another = (tag) => app(tag, { container: { name: "web", image: "web" } });

  test.each([[[]], [["--sidecar", "mesh-init"]]])(
    "gains the next version for every pod, with the options %j",
    async (more) => {
      const { status, stdout } = await update(yaml(sidecar), [app(2)], ...more);
      expect([status, documentsIn(stdout).length, ...admitted(stdout, another(1), another(2), another(3))]).toEqual([
        0,
        1,
        true,
        true,
        false,
      ]);
      expect(await update(stdout, [app(2)], ...more)).toMatchObject({ status: 0, stdout, stderr: "mesh-init: none\n" });
    },
  );

  test("does not gain a privilege in silence", async () => {
    expect((await update(yaml(sidecar), [meshed({ sidecar: { image: "mesh:1", ...privileged } })])).status).toBe(1);
  });

  test("is pruned to the version that is given, and left alone by manifests that lack it", async () => {
    const both = await outputOf(update(yaml(sidecar, generated(version(1))), [app(2)]));
    const [injected, rendered] = await Promise.all([
      update(both, [app(2), version(1)], "--prune"),
      update(both, [version(2)], "--prune"),
    ]);
    expect(admitted(injected.stdout, another(1), another(2))).toEqual([false, true]);
    expect(admitted(rendered.stdout, another(1), another(2), version(1), version(2))).toEqual([
      true,
      true,
      false,
      true,
    ]);
  });

  test("keeps the entry of a container that the manifests lack", async () => {
    const proxy = { name: "proxy", image: "proxy:1", securityContext: { privileged: true } };
    const withProxy = app(1, { containers: [{ name: "web", image: "web" }, proxy] });
    const named = structuredClone(sidecar);
    named.metadata.name = "proxy";
    const both = await outputOf(update(yaml(named), [withProxy], "--sidecar", "proxy", "--allow-wider"));
    const { stdout } = await update(both, [app(1)], "--prune");
    expect([documentsIn(stdout).length, ...admitted(stdout, withProxy)]).toEqual([1, true]);
  });

  test("stays apart from the pod's own, and is not loosened by --any-tag", async () => {
    const own = (tag) => app(tag, { hostPID: true, container: { image: `${image}:${tag}` } });
    const { stdout } = await update(yaml(sidecar, generated(version(1))), [own(2)], "--any-tag", "--allow-wider");
    expect(documentsIn(stdout).map(({ matchingCriteria }) => Object.keys(matchingCriteria))).toEqual([
      ["initContainers"],
      ["hostPID", "containers"],
    ]);
    expect(admitted(stdout, own(2), another(2), another(3))).toEqual([true, true, false]);
  });
});
