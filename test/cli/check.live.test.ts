import { readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { example } from "../../infra/local/demo/example.ts";
import { hallpass } from "../support/command.ts";
import { allowlist, pod, yaml } from "../support/objects.ts";
import { Scratch } from "../support/scratch.ts";

const scratch = new Scratch();
afterAll(() => scratch.remove());
const service = { apiVersion: "v1", kind: "Service", metadata: { name: "s" } };

test("an admitted workload exits 0", async () => {
  expect(await hallpass(["check", example.daemonSet, "--allowlist", example.allowlist])).toMatchObject({
    status: 0,
    stdout: "DaemonSet hallpass-demo/log-shipper is admitted by log-shipper (ships container logs from each node).\n",
    stderr: "",
  });
});

test("a denial exits 1, and says what, where and what next", async () => {
  const { status, stdout } = await hallpass(["check", example.greedyDaemonSet, "--allowlist", example.allowlist]);
  expect(status).toBe(1);
  expect(stdout).toContain(
    "[denied by autogke-disallow-privilege] initContainers[raise-watch-limit].securityContext.privileged",
  );
  expect(stdout).toContain(
    "1 difference\n  containers[shipper].securityContext.capabilities.add: SYS_MODULE is not listed\n",
  );
  expect(stdout).toMatch(/To extend it: hallpass generate \S+daemonset-sys-module.yaml'? --update \S+allowlist.yaml/);
});

test("a pod that GKE would refuse is admitted, with a warning in each format", async () => {
  const metadata = { labels: { "cloud.google.com/matching-allowlist": "agent" } };
  const input = yaml(pod({ hostPID: false, metadata, container: { args: ["--verbose"] } }));
  const path = scratch.write("plain.yaml", yaml(allowlist({ criteria: { hostPID: false } })));
  const check = (output: string) => hallpass(["check", "-", "--allowlist", path, "-o", output], { input });
  const warning = expect.stringMatching(/GKE would refuse this: .*args: "--verbose" is not listed/);

  expect(await check("text")).toMatchObject({ status: 0, stderr: warning });
  expect((await check("json")).json()).toMatchObject([{ allowed: true, warnings: [warning] }]);
  expect((await check("sarif")).json().runs[0].results).toMatchObject([
    { level: "warning", message: { text: warning } },
  ]);
});

test("JSON has an item for each workload on standard input, and none for other kinds", async () => {
  const cronJob = {
    apiVersion: "batch/v1",
    kind: "CronJob",
    metadata: { name: "c" },
    spec: { jobTemplate: { spec: { template: pod({ hostIPC: true }) } } },
  };
  const volcanoJob = { apiVersion: "batch.volcano.sh/v1alpha1", kind: "Job", spec: {} };
  const node = { apiVersion: "v1", kind: "Node", spec: {} };
  const input = yaml(service, node, volcanoJob, { kind: "List", items: [pod(), cronJob] }, pod({ hostPID: false }));
  const path = scratch.write(
    "expiring.yaml",
    yaml(allowlist({ annotations: { "hallpass.io/expires": "2020-01-01", "hallpass.io/on-expiry": "warn" } })),
  );

  const result = await hallpass(["check", "-", "--allowlist", path, "-o", "json"], { input });

  const needs = ["autogke-disallow-hostnamespaces"];
  expect(result.status).toBe(1);
  expect(result.json()).toMatchObject([
    {
      file: "-",
      kind: "Pod",
      name: "agent",
      allowed: true,
      needs,
      allowlist: "agent",
      mismatches: [],
      warnings: [expect.stringContaining("expired")],
    },
    {
      kind: "CronJob",
      allowed: false,
      needs,
      allowlist: null,
      closest: "agent",
      mismatches: ["hostIPC: is not permitted"],
    },
    { allowed: true, needs: [], allowlist: null },
  ]);
});

test("folders are read for manifests and for allowlists", async () => {
  scratch.write("tree/a/POD.YML", yaml(pod()));
  scratch.write("tree/b/allow.json", JSON.stringify(allowlist()));
  scratch.write("tree/values.txt", "{");
  scratch.write("tree/.git/broken.yaml", "{");
  const result = await hallpass(["check", "tree", "--allowlist", "tree", "-o", "json"], { cwd: scratch.root });
  expect(result.json()).toMatchObject([{ file: "tree/a/POD.YML", allowlist: "agent" }]);
});

describe("a privileged pod beside a harmless one is not lost", () => {
  const [privileged, harmless] = [yaml(pod()), yaml(pod({ hostPID: false }))];

  test.each([
    ["---# Source: a.yaml\n", 1, ""],
    ["---#a\n", 1, ""],
    ["# a\u2028---\n", 2, "invisible line break"],
    ["---", 2, `standard input:${privileged.split("\n").length}: text follows --- on its line. Put`],
  ])("at the separator %j", async (separator, status, message) => {
    const input = privileged + separator + harmless;
    expect(await hallpass(["check", "-"], { input })).toMatchObject({
      status,
      stderr: expect.stringContaining(message),
    });
  });

  test.each([
    [".hidden.yaml", privileged, 1],
    [".hidden/a.yaml", privileged, 1],
    ["a.sigstore.json", JSON.stringify(pod()), 1],
    ["escaped.yaml", `${privileged.replace("apiVersion", '"api\\x56ersion"')}---\n{`, 2],
    ["folded.yaml", `${privileged.replace("apiVersion", '? "api\\\n  Version"\n')}---\n{`, 2],
    ["binary.yaml", `${privileged.replace("apiVersion", `!!binary ${btoa("apiVersion")}`)}---\n{`, 2],
    ["huge.yaml", `#${" ".repeat(32 * 1024 * 1024)}\n${privileged}`, 2],
  ])("in a folder, as %s", async (name, content, status) => {
    scratch.write(`folder-${name}/web.yaml`, harmless);
    scratch.write(`folder-${name}/${name}`, content);
    const result = await hallpass(["check", `folder-${name}`, "-o", "json"], { cwd: scratch.root });
    expect([result.status, result.stdout + result.stderr]).toEqual([status, expect.stringContaining(`/${name}`)]);
  });
});

test("links and Git's logs in a folder neither stop a check nor repeat a workload", async () => {
  scratch.write("linked/..2027_01_01/pod.yaml", yaml(pod()));
  scratch.write("linked/..2027_01_01/more/pod.yaml", yaml(pod()));
  scratch.write("elsewhere/pod.yaml", yaml(pod()));
  scratch.write("elsewhere/applied.yaml", yaml(pod()));
  scratch.write("linked/.git/logs/refs/heads/fix-pod.yaml", "0 1 A <a@example.com> 1 +0000\tcommit: fix: apiVersion\n");
  const links = {
    "..data": "..2027_01_01",
    "pod.yaml": "..data/pod.yaml",
    more: "..data/more",
    ".#pod.yaml": "me@laptop.1234",
    ".loop": ".loop",
    ".cache": "../elsewhere",
    ".applied.yaml": "../elsewhere/applied.yaml",
  };
  for (const [name, target] of Object.entries(links)) symlinkSync(target, join(scratch.root, "linked", name));

  const result = await hallpass(["check", "linked", "-o", "json"], { cwd: scratch.root });

  expect(result.stderr).toBe("");
  expect(result.json().map(({ file }) => file)).toEqual([
    "linked/more/pod.yaml",
    "linked/pod.yaml",
    "linked/.applied.yaml",
  ]);
});

test("a pod without a name is said to have none", async () => {
  const { stdout } = await hallpass(["check", "-"], { input: yaml({ ...pod(), metadata: {} }) });
  expect(stdout).toContain("Pod (no name) needs an allowlist");
});

test("--namespace places a workload that names none, and says so of one that does", async () => {
  const path = scratch.write("limited.yaml", yaml(allowlist({ annotations: { "hallpass.io/namespaces": "mine" } })));
  const input = yaml(pod({ metadata: { namespace: undefined } }), pod());
  const result = await hallpass(["check", "-", "--allowlist", path, "--namespace", "mine", "-o", "json"], { input });
  expect(result.json().map(({ allowed }) => allowed)).toEqual([true, false]);
  expect(result.stderr).toContain("does not move the workloads that name their own (tools)");
});

test("of two allowlists with one name, the later is ignored aloud", async () => {
  const paths = [allowlist(), allowlist({ criteria: { hostIPC: true } })].map((it, at) =>
    scratch.write(`twin-${at}.yaml`, yaml(it)),
  );
  const result = await hallpass(["check", "-", ...paths.flatMap((path) => ["--allowlist", path])], {
    input: yaml(pod({ hostIPC: true })),
  });
  expect(result).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("twin-1.yaml: allowlist agent is ignored"),
  });
});

test.each(["text", "json"])("a manifest's text cannot act on the terminal, in %s", async (format) => {
  const evil = "x\u001b[2J\u009b\u202e\nforged";
  const input = yaml(pod({ metadata: { name: evil }, container: { name: evil, args: [evil] } }));
  const path = scratch.write("plain.yaml", yaml(allowlist()));
  const { stdout } = await hallpass(["check", "-", "--allowlist", path, "-o", format], { input });
  for (const raw of ["\u001b", "\u009b", "\u202e", "\nforged"]) expect(stdout).not.toContain(raw);
  expect(stdout).toContain("u001b[2J");
});

describe("trouble exits 2, with one message and no stack trace", () => {
  const manifest = readFileSync(example.daemonSet, "utf8");
  test.each([
    [["-"], "", "standard input: no workload found"],
    [["-"], yaml(service), "no workload found, only Service"],
    [
      ["-"],
      manifest.replace("privileged: true", 'privileged: "true"'),
      "standard input:20: spec.template.spec.initContainers[0].securityContext.privileged",
    ],
    [["-"], `${manifest}---\n${manifest.replace("DaemonSet", "Deamonset")}`, "Did you mean DaemonSet?"],
    [["-"], "kind: Deployment\nspec: {}", "spec.template: missing"],
    [["-"], "a: [", "standard input:1: not valid YAML"],
    [["-"], "#".repeat(32 * 1024 * 1024 + 1), "limit of 32 MiB"],
    [["-", "-"], manifest, "only once"],
    [["nowhere.yaml"], "", "nowhere.yaml: no such file"],
    [["-", "--namespace", "Not Valid"], manifest, "not the name of a namespace"],
    [["-", "--profile", "lax"], manifest, "Allowed choices are"],
    [[example.daemonSet, "--allowlist", example.daemonSet], "", "holds no WorkloadAllowlist, only DaemonSet"],
    [[example.daemonSet, "--allowlist", "-"], yaml(allowlist({ typo: 1 })), "typo: unknown field"],
    [[], "", "or else --cluster"],
  ])("case %#: %j", async (args, input, message) => {
    const { status, stdout, stderr } = await hallpass(["check", ...args], { input });
    expect({ status, stdout }).toEqual({ status: 2, stdout: "" });
    expect(stderr).toContain(message);
    expect(stderr).not.toMatch(/^\s+at |fault in Hallpass/m);
  });
});

test.each([
  [["-", "--since=1d"], "--since goes with --cluster"],
  [["--cluster", "--since=1d", "--output=sarif"], "text or JSON"],
  [["--cluster", "--cluster-name=prod"], "go with --since"],
])("check %j is wrong usage", async (args, words) => {
  expect(await hallpass(["check", ...args])).toMatchObject({ status: 2, stderr: expect.stringContaining(words) });
});
