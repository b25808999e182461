import { afterAll, expect, test } from "vitest";
import { example } from "../../infra/local/demo/example.ts";
import { hallpass } from "../support/command.ts";
import { allowlist, pod, yaml } from "../support/objects.ts";
import { Scratch } from "../support/scratch.ts";

const scratch = new Scratch();
afterAll(() => scratch.remove());

test("a bad file holds up no other, and JSON has an item for each document", async () => {
  scratch.write("bucket/a.yaml", "a: [");
  scratch.write("bucket/b.yaml", yaml(allowlist({ name: "bad", typo: 1 }), allowlist(), pod()));
  scratch.write("bucket/c.yaml", yaml(allowlist()));

  const result = await hallpass(["verify", "bucket", "-o", "json"], { cwd: scratch.root });

  const mentions = (text) => expect.arrayContaining([expect.stringMatching(text)]);
  expect(result.status).toBe(1);
  expect(result.json()).toMatchObject([
    { file: "bucket/a.yaml", kind: null, name: null, ok: false, errors: mentions("bucket/a.yaml:1: not valid YAML") },
    { kind: "WorkloadAllowlist", name: "bad", ok: false, errors: mentions(/b.yaml:\d+: typo: unknown field/) },
    { name: "agent", ok: true, errors: [], warnings: mentions("any namespace") },
    { kind: "Pod", ok: true, warnings: mentions("skipped") },
    { file: "bucket/c.yaml", ok: true, warnings: mentions("b.yaml has this name too") },
  ]);
});

test("results go to standard output, and warnings to standard error", async () => {
  expect(await hallpass(["verify", "-", example.synchronizer], { input: yaml(allowlist()) })).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(
      /WorkloadAllowlist agent is valid.\n( {2}.*\n)+.*AllowlistSynchronizer log-shipper is valid/,
    ),
    stderr: expect.stringContaining("warning: standard input:3: metadata.annotations: any namespace"),
  });
});

test.each([
  ["nothing", ""],
  ["only a workload", yaml(pod())],
])("a file with %s is refused", async (_, input) => {
  expect(await hallpass(["verify", "-"], { input })).toMatchObject({
    status: 1,
    stdout: expect.stringContaining("holds no WorkloadAllowlist"),
  });
});

test("an endless file is refused without being read to its end", async () => {
  expect(await hallpass(["verify", "/dev/zero"])).toMatchObject({
    status: 1,
    stdout: expect.stringContaining("limit of 512 KiB"),
  });
});

test("a folder without documents is not a pass", async () => {
  scratch.write("empty/notes.txt", "");
  expect(await hallpass(["verify", scratch.path("empty")])).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("no .yaml"),
  });
});
