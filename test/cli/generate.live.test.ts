import { readFileSync } from "node:fs";
import { afterAll, expect, test } from "vitest";
import { example } from "../../infra/local/demo/example.ts";
import { hallpass } from "../support/command.ts";
import { allowlist, documentsIn, mismatches, pod, synchronizer, yaml } from "../support/objects.ts";
import { Scratch } from "../support/scratch.ts";

const scratch = new Scratch();
afterAll(() => scratch.remove());

test("its output can be piped to verify and check", async () => {
  const { stdout: input, ...generated } = await hallpass(["generate", example.daemonSet]);
  expect(generated).toMatchObject({ status: 0, stderr: "" });
  expect(await hallpass(["verify", "-"], { input })).toMatchObject({ status: 0, stderr: "" });
  expect(await hallpass(["check", example.daemonSet, "--allowlist", "-"], { input })).toMatchObject({ status: 0 });
});

test("it prints nothing for a workload that needs nothing", async () => {
  const result = await hallpass(["generate", "-"], { input: yaml(pod({ hostPID: false })) });
  expect(result).toMatchObject({ status: 0, stdout: "", stderr: expect.stringContaining("No allowlist is needed") });
});

test("it warns where the namespace is unknown, and where --strict finds no digest", async () => {
  const { stderr } = await hallpass(["generate", "-", "--strict"], {
    input: yaml(pod({ metadata: { namespace: undefined } })),
  });
  expect(stderr).toContain("any namespace may use allowlist agent");
  expect(stderr).toContain("gives no digest for registry.example.com/agent");
});

test("it refuses a workload that no allowlist could describe", async () => {
  const result = await hallpass(["generate", "-"], { input: yaml(pod({ container: { image: undefined } })) });
  expect(result).toMatchObject({ status: 2, stdout: "", stderr: expect.stringContaining("containers[0].image") });
});

test("--update changes one line, and keeps the comments", async () => {
  const { stdout } = await hallpass([
    "generate",
    example.greedyDaemonSet,
    "--update",
    example.allowlist,
    "--allow-wider",
  ]);
  expect(stdout).toBe(
    readFileSync(example.allowlist, "utf8").replace("[DAC_READ_SEARCH]", "[DAC_READ_SEARCH, SYS_MODULE]"),
  );
});

test("--update keeps a file's other documents", async () => {
  const other = synchronizer("s", ["a/*"]);
  const path = scratch.write("mixed.yaml", yaml(other, allowlist()));
  const { stdout } = await hallpass(["generate", "-", "--update", path, "--allow-wider"], {
    input: yaml(pod({ hostIPC: true })),
  });
  expect(documentsIn(stdout)).toMatchObject([other, { matchingCriteria: { hostIPC: true } }]);
});

test("--update does not widen a second entry through an alias", async () => {
  const entries =
    "{containers: [{name: main, image: a, args: &args [x]}, {name: other, image: b, args: *args}], hostPID: true}";
  const path = scratch.write(
    "aliased.yaml",
    `${yaml(allowlist({ matchingCriteria: undefined }))}matchingCriteria: ${entries}\n`,
  );
  const withArgument = (name, image) => pod({ container: { name, image, args: ["y"] } });

  const [widened] = documentsIn(
    (await hallpass(["generate", "-", "--update", path], { input: yaml(withArgument("main", "a")) })).stdout,
  );

  expect([
    mismatches(withArgument("main", "a"), widened).length,
    mismatches(withArgument("other", "b"), widened).length,
  ]).toEqual([0, 1]);
});

test("--any-tag and --free each loosen one thing, and a field that no workload has is an error", async () => {
  const version = (tag, value, more = {}) =>
    pod({ container: { image: `agent:${tag}`, env: [{ name: "CLUSTER", value }], ...more } });
  const run = (...args) => hallpass(["generate", "-", ...args], { input: yaml(version(1, "eu")) });
  const [exact, loose, mistyped] = await Promise.all([
    run(),
    run("--any-tag", "--free", "containers[main].env[CLUSTER]"),
    run("--free", "containers[main].env[CLUSTR]"),
  ]);
  const others = [version(2, "eu"), version(1, "us"), version(1, "eu", { workingDir: "/" })];
  const counts = ({ stdout }) => others.map((it) => mismatches(it, documentsIn(stdout)[0]).length);
  expect([counts(exact), counts(loose)]).toEqual([
    [1, 1, 1],
    [0, 0, 1],
  ]);
  expect(mistyped).toMatchObject({ status: 2, stdout: "", stderr: expect.stringContaining("Did you mean") });
});

test("what the agent's own patterns match is pinned by a hash", async () => {
  const config = scratch.write(
    "agent.yaml",
    yaml({ version: 1, cluster: "c", rootKey: "-", enforcement: { redact: ["hunter\\d"] } }),
  );
  const object = pod({ container: { args: ["-p", "hunter2"] } });
  const { stdout } = await hallpass(["generate", "-", "--agent-config", config], { input: yaml(object) });
  expect([stdout.includes("hunter2"), mismatches(object, documentsIn(stdout)[0])]).toEqual([false, []]);
});

test("a field in the wrong security context, which the API server drops, is not pinned", async () => {
  const misplaced = pod({
    securityContext: { readOnlyRootFilesystem: true },
    container: { securityContext: { fsGroup: 1 } },
  });
  const { stdout } = await hallpass(["generate", "-"], { input: yaml(misplaced) });
  expect(mismatches(pod(), documentsIn(stdout)[0])).toEqual([]);
});
