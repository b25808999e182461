import { readFileSync } from "node:fs";
import { dirname } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { runToEnd } from "../../infra/processes/run.ts";
import { commandFile } from "../../infra/programs/package-root.ts";
import { installedProgram } from "../../infra/programs/programs.ts";
import { resourceOf, startCluster } from "../support/cluster.ts";
import { hallpass, outputOf } from "../support/command.ts";
import { cluster as clusterPrograms, describeWith } from "../support/needs.ts";
import { allowlist, controllerFor, documentsIn, pod, yaml } from "../support/objects.ts";

const kinds = ["DaemonSet", "Deployment", "StatefulSet"];
const claims = [
  { metadata: { name: "data" }, spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Mi" } } } },
];

const agent = (args, volumes = [{ name: "data" }]) => allowlist({ entry: { args }, criteria: { volumes } });
const helper = allowlist({ name: "helper", entry: { image: "helper" } });
const other = allowlist({ name: "other", entry: { image: "other" } });

describeWith(clusterPrograms, "the preview of a change", () => {
  let it: Awaited<ReturnType<typeof startCluster>>;
  let files = 0;
  const file = (...documents) => it.stack.workspace.folder.write(`new/${++files}.yaml`, yaml(...documents));
  const env = () => ({ ...process.env, KUBECONFIG: it.stack.description.kubeconfig });
  const run = (...args) => hallpass([...args, "--cluster"], { env: env() });
  const preview = (path, ...more) => run("check", "--allowlist", path, ...more);
  const kubectl = (...args) => it.kubectl(["-n", "tools", ...args]);
  const label = ({ kind, name, revision }) => `${kind}/${name}${revision ? ` ${revision}` : ""}`;
  const lostIn = (result) =>
    result
      .json()
      .filter(({ refusedByChange }) => refusedByChange)
      .map(label);
  const history = async (kind) =>
    (await outputOf(kubectl("rollout", "history", `${kind}/agent`))).match(/^\d+/gm)?.map(Number);

  async function rollOut(kind, arg, expected) {
    const object = controllerFor(kind, pod({ container: { args: [arg] } }));
    object.spec.selector.matchLabels.kind = kind;
    // With no kubelet no pod gets ready, and a rolling update would never scale the old ReplicaSet away.
    if (kind === "Deployment") object.spec.strategy = { type: "Recreate" };
    if (kind === "StatefulSet") Object.assign(object.spec, { replicas: 0, volumeClaimTemplates: claims });
    await it.api.apply(resourceOf(object), object);
    await it.processes.waitUntil("controllerManager", async () => `${await history(kind)}` === `${expected}`);
  }

  async function install(path, ...documents) {
    const local = it.upload(path, yaml(...documents));
    await outputOf(hallpass(["status", "--dir", it.stack.workspace.folder.root, "--wait", local]));
  }

  beforeAll(async () => {
    it = await startCluster({
      controllers: ["deployment", "replicaset", "daemonset", "statefulset"],
      enforcement: { namespaces: { legacy: { mode: "audit" } } },
    });
    for (const name of ["tools", "legacy"]) await it.addNamespace(name);
    it.upload("team/agent.yaml", yaml(agent(["--a", "--b", "--c", "--d"]), helper));
    it.upload("team/other.yaml", yaml(other));
    await it.sync("team", ["team/*"]);
    // A folder is Ready as soon as one of its files is.
    await it.processes.waitUntil("clusterAgent", async () => (await it.files("team"))?.length === 2);
    await it.ready("team");

    for (const kind of kinds) {
      await rollOut(kind, "--a", [1]);
      await rollOut(kind, "--b", [1, 2]);
      await rollOut(kind, "--c", [1, 2, 3]);
      // Going back to a template gives its revision a new number.
      await rollOut(kind, "--b", [1, 3, 4]);
      await rollOut(kind, "--d", [1, 3, 4, 5]);
    }
    for (const [name, namespace] of [
      ["helper", "tools"],
      ["other", "tools"],
      ["stray", "legacy"],
    ]) {
      const object = pod({ metadata: { name, namespace }, container: { image: name } });
      await it.api.put(resourceOf(object), object);
    }
    await install("team/agent.yaml", agent(["--b", "--c", "--d"]), helper);
    await it.processes.waitUntil("clusterAgent", async () => !JSON.stringify(await it.view("agent")).includes("--a"));
  });
  afterAll(() => it?.stop());

  test("a change that breaks nothing passes, and lists apart what is refused already", async () => {
    const path = file(agent(["--b", "--c", "--d", "--e"]), helper);
    const { status, stdout } = await preview(path);
    const [, already] = stdout.split("Refused already:");
    expect(already.match(/^.*(?= needs an allowlist)/gm)).toEqual([
      "Pod legacy/stray",
      ...kinds.map((kind) => `Revision 1 of ${kind} tools/agent`),
    ]);
    expect(stdout).toContain("1 of 6 workloads would be refused.\nThe change refuses nothing that is admitted now.");
    expect(status).toBe(0);

    const { results } = (await preview(path, "-o", "sarif")).json().runs[0];
    expect(new Set(results.map(({ level }) => level))).toEqual(new Set(["warning"]));
  });

  test("diff compares with what is installed, and tells of what a replaced file loses", async () => {
    const verdicts = async (...documents) => {
      const result = await run("diff", file(...documents), "-o", "json");
      return [result.status, ...result.json().map(({ name, change }) => `${name} ${change}`)];
    };
    expect(await verdicts(agent(["--b", "--c", "--d"]), helper)).toEqual([0, "agent none", "helper none"]);
    expect(await verdicts(agent(["--e"]))).toEqual([0, "agent new-version", "helper narrower"]);
    expect(await verdicts(allowlist({ name: "added" }))).toEqual([1, "added wider"]);
  });

  test("names each revision that the change would refuse, as kubectl numbers it", async () => {
    const path = file(agent(["--c", "--d"]), helper);
    const result = await preview(path, "-o", "json");
    expect([result.status, lostIn(result)]).toEqual([1, kinds.map((kind) => `${kind}/agent 4`)]);
    expect(result.json().find(({ revision }) => revision === 4)).toMatchObject({
      allowed: false,
      allowedNow: true,
      allowlistNow: "agent",
      partOf: "DaemonSet/agent",
      mismatches: [expect.stringContaining("--b")],
    });

    const { stdout } = await preview(path);
    expect(stdout).toContain("Admitted now, refused after the change:\nRevision 4 of DaemonSet tools/agent needs");
    expect(stdout).toContain("the change refuses 0 workloads and 3 revisions.");
  });

  test("the command that it suggests for a revision makes the file admit that revision", async () => {
    const { stdout } = await preview(file(agent(["--c", "--d"]), helper));
    const commands = stdout.match(/(?<=To extend it: hallpass ).*--revision 4.*/g);
    expect(commands).toHaveLength(3);
    const PATH = `${dirname(installedProgram("kubectl"))}:${process.env.PATH}`;
    const options = { env: { ...env(), PATH, KUBECACHEDIR: it.stack.workspace.folder.path("kubectl-cache") } };
    for (const command of commands) {
      const script = `"$0" "$1" ${command}`;
      const widened = await outputOf(runToEnd("bash", ["-c", script, process.execPath, commandFile], options));
      expect(documentsIn(widened)[0].matchingCriteria.containers[0].args).toEqual(["--c", "--d", "--b"]);
    }
  });

  test("lists a live workload once, and not again as its newest revision", async () => {
    const result = await preview(file(agent(["--b", "--c"]), helper), "-o", "json");
    expect(lostIn(result)).toEqual(kinds.map((kind) => `${kind}/agent`));
  });

  test("a StatefulSet's revisions have its claims as volumes", async () => {
    const result = await preview(file(agent(["--b", "--c", "--d"], []), helper), "-o", "json");
    expect(lostIn(result)).toEqual(["StatefulSet/agent", "StatefulSet/agent 3", "StatefulSet/agent 4"]);
  });

  test("a file that replaces another drops that one's other allowlists, unless a second file has them", async () => {
    const path = file(agent(["--b", "--c", "--d"]));
    const result = await preview(path, "-o", "json");
    expect([result.status, lostIn(result)]).toEqual([1, ["Pod/helper"]]);
    expect(result.stderr).toMatch(/replaces \S*team\/agent.yaml, and so uninstalls helper\./);

    const moved = await preview(path, "--allowlist", file(helper));
    expect([moved.status, moved.stderr.includes("uninstalls")]).toEqual([0, false]);
  });

  test("says when it takes a file for a new one, and when a file has the names of two", async () => {
    expect(await preview(file(allowlist({ name: "fresh" })))).toMatchObject({
      status: 0,
      stderr: expect.stringContaining("Taken to overwrite no file"),
    });
    expect((await preview(file(helper, other))).stderr).toContain("has names from 2 installed files");
  });

  test("plain check and generate read no revisions", async () => {
    const checked = await run("check", "-n", "tools", "-o", "json");
    expect([checked.status, checked.json().filter((item) => "revision" in item)]).toEqual([0, []]);
    expect((await run("check")).status).toBe(1);
    expect(new Set((await run("generate", "-n", "tools")).stdout.match(/--[a-d]\b/g))).toEqual(new Set(["--d"]));
  });

  test("without the right to list ControllerRevisions it gives no verdict, though plain check does", async () => {
    const readable = "pods,replicationcontrollers,deployments,daemonsets,statefulsets,replicasets,jobs,cronjobs";
    await outputOf(kubectl("create", "clusterrole", "ci", "--verb=list", `--resource=${readable},workloadallowlists`));
    await outputOf(kubectl("create", "clusterrolebinding", "ci", "--clusterrole=ci", "--serviceaccount=tools:default"));
    const [config] = documentsIn(readFileSync(it.stack.description.kubeconfig));
    config.users[0].user.token = (await outputOf(kubectl("create", "token", "default"))).trim();
    const asCi = ["-n", "tools", "--kubeconfig", it.stack.workspace.folder.write("ci.kubeconfig", yaml(config))];

    await expect.poll(async () => (await run("check", ...asCi)).status).toBe(0);
    expect(await preview(file(other), ...asCi)).toMatchObject({
      status: 2,
      stdout: "",
      stderr: expect.stringContaining("Get the right to list controllerrevisions.apps."),
    });
  });

  test("after the upload, the API server refuses just the rollbacks that were named", async () => {
    await install("team/agent.yaml", agent(["--c", "--d"]), helper);
    const undo = (kind, revision) =>
      kubectl("rollout", "undo", `${kind}/agent`, `--to-revision=${revision}`, "--dry-run=server");
    for (const kind of kinds) {
      expect((await undo(kind, 4)).stderr).toContain("needs an allowlist");
      expect(await undo(kind, 3)).toMatchObject({ status: 0 });
    }
  });

  test("with nothing installed, the files must cover all that runs, though not its revisions", async () => {
    await it.sync("team", ["elsewhere/*"]);
    await it.releaseHolds("team/*");
    await expect.poll(async () => outputOf(kubectl("get", "workloadallowlists", "-o", "name"))).toBe("");
    expect((await preview(file(agent(["--d"]), helper), "-n", "tools")).status).toBe(1);
    expect((await preview(file(agent(["--d"]), helper, other), "-n", "tools")).status).toBe(0);
  });

  test("lists an ordinary pod only if GKE would refuse it", async () => {
    await it.addNamespace("plain");
    for (const [name, labels] of [
      ["labelled", { "cloud.google.com/matching-allowlist": "gone" }],
      ["unlabelled", {}],
    ]) {
      const object = pod({ hostPID: false, metadata: { name, namespace: "plain", labels } });
      await it.api.apply(resourceOf(object), object);
    }
    for (const { stdout, stderr } of [await run("check", "-n", "plain"), await preview(file(other), "-n", "plain")]) {
      expect(stderr).toMatch(/Pod plain\/labelled: GKE would refuse this: .* gone, which is missing/);
      expect(stdout + stderr).not.toContain("unlabelled");
    }
  });
});
