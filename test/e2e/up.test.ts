import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { KubeApi } from "../../clients/kubernetes/api.ts";
import { resources } from "../../clients/kubernetes/resources.ts";
import { example } from "../../infra/local/demo/example.ts";
import { proveReachable, removeWebhooks } from "../../infra/local/installation.ts";
import { commandFile } from "../../infra/local/package-root.ts";
import { freePort } from "../../infra/local/ports.ts";
import { installedProgram } from "../../infra/local/programs.ts";
import { clusterAgentConfig } from "../../schemas/agent-config.ts";
import { kubectlFor, listAll } from "../support/cluster.ts";
import { hallpass } from "../support/command.ts";
import { controlPlaneFor } from "../support/control-plane.ts";
import { cluster as clusterPrograms, describeWith } from "../support/needs.ts";
import { logLines } from "../support/nodes.ts";
import { Scratch } from "../support/scratch.ts";
import { testSite } from "../support/site.ts";

const scratch = new Scratch();
afterAll(() => scratch.remove());

/** Whether a process still runs. One that only waits to be reaped does not. */
function isRunning(pid: number) {
  try {
    process.kill(pid, 0);
    return !existsSync("/proc") || !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}

/** Starts `up` in a process group of its own, as a shell would, and waits for `stack.json`. */
async function up(dir: string, ...args: string[]) {
  const child = spawn(process.execPath, [commandFile, "up", "--dir", scratch.path(dir), ...args], { detached: true });
  const ended = once(child, "close");
  const chunks = [];
  const output = () => chunks.join("");
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => chunks.push(chunk));
  onTestFinished(async () => void (child.kill() && (await ended)));

  await expect.poll(() => child.exitCode !== null || output().includes("Ctrl-C"), { timeout: 120_000 }).toBe(true);
  expect(child.exitCode, output()).toBeNull();
  const stack = JSON.parse(readFileSync(scratch.path(`${dir}/stack.json`), "utf8"));
  return {
    stack,
    output,
    survivors: () => Object.values(stack.pids).filter(isRunning),
    async signal(name) {
      process.kill(-child.pid, name);
      return (await ended)[0];
    },
  };
}

describeWith(clusterPrograms, "hallpass up", () => {
  test("plays the example, exits 0 outside a terminal, and leaves the user's kubeconfig alone", async () => {
    const decoy = scratch.write("home/.kube/config", "not a kubeconfig");
    const env = { ...process.env, HOME: scratch.path("home"), KUBECONFIG: decoy };

    const { status, stdout, stderr } = await hallpass(["up", "--demo", "--dir", scratch.path("own")], { env });

    expect(status, stderr).toBe(0);
    expect(stdout).toMatch(
      /needs an allowlist.*condition met.*log-shipper created.*SYS_MODULE is not listed.*Try next/s,
    );
    expect(readFileSync(decoy, "utf8")).toBe("not a kubeconfig");
  });

  test("resumes with its state, keeps its folder to itself, and leaves no process after Ctrl-C", async () => {
    const { stack, signal, survivors } = await up("own");
    expect(stack).toMatchObject({
      bucket: scratch.path("own/bucket"),
      natsUrl: expect.any(String),
      admissionUrl: expect.any(String),
    });
    expect(Object.keys(stack.pids)).toEqual(
      expect.arrayContaining(["nats", "worker", "clusterAgent", "etcd", "apiServer"]),
    );

    const kubectl = kubectlFor(stack.kubeconfig);
    expect(await kubectl(["replace", "--force", "-f", example.daemonSet])).toMatchObject({
      status: 0,
      stdout: expect.stringContaining("deleted"),
    });
    expect(await hallpass(["up", "--dir", scratch.path("own")])).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("is running a stack"),
    });

    expect([await signal("SIGINT"), survivors(), existsSync(scratch.path("own/stack.json"))]).toEqual([0, [], false]);
  });

  test("stays up when a part dies, and leaves no process even when killed outright", async () => {
    const { stack, signal, survivors, output } = await up("own");
    process.kill(stack.pids.worker, "SIGKILL");
    await expect.poll(output).toContain("warning: worker stopped (SIGKILL)");
    expect(survivors()).toContain(stack.pids.apiServer);

    await signal("SIGKILL");
    await expect.poll(survivors).toEqual([]);
  });

  test("plays the example again in a used folder, without losing an edited allowlist", async () => {
    scratch.write(`own/bucket/${example.path}`, `${readFileSync(example.allowlist)}# mine\n`);
    const { status, stderr } = await hallpass(["up", "--demo", "--dir", scratch.path("own")]);
    expect(status, stderr).toBe(0);
    expect(readFileSync(/Moved your edited allowlist to (.*)\./.exec(stderr)[1], "utf8")).toContain("# mine");
  });

  test("without an API server, plays the example in the pipeline and says what is missing", async () => {
    mkdirSync(scratch.path("only-nats"));
    symlinkSync(installedProgram("nats-server"), scratch.path("only-nats/nats-server"));
    const env = { PATH: scratch.path("only-nats"), HALLPASS_TOOLS: scratch.path("no-tools") };

    const { status, stdout, stderr } = await hallpass(["up", "--demo", "--dir", scratch.path("bare")], { env });

    expect(status, stderr).toBe(0);
    expect(stderr).toMatch(/kube-apiserver is not on PATH.*Linux: .*macOS: /s);
    expect(stdout).toMatch(/needs an allowlist.*Accepted.*SYS_MODULE is not listed/s);
  });

  test("does not write over someone's own files", async () => {
    const mine = scratch.write("project/hallpass.yaml", "mine");
    expect(await hallpass(["up", "--dir", scratch.path("project")])).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("folder of its own"),
    });
    expect(readFileSync(mine, "utf8")).toBe("mine");
  });

  describe("with --kubeconfig", () => {
    const site = testSite();
    let kubeconfig: string;
    let api: KubeApi;
    const webhooks = () => api.get(resources.webhooks, "hallpass");
    const attempt = (...args) => hallpass(["up", "--dir", scratch.path("guest"), "--kubeconfig", kubeconfig, ...args]);

    beforeAll(async () => {
      kubeconfig = await controlPlaneFor(site);
      api = new KubeApi({ kubeconfig });
      site.defer(() => api.close());
    });
    afterAll(() => site.close());

    test("stops before changing a cluster that has a Hallpass of its own", async () => {
      await api.apply(resources.namespaces, { metadata: { name: "hallpass" } });
      expect(await attempt()).toMatchObject({
        status: 2,
        stderr: expect.stringContaining("seems to run Hallpass already"),
      });
      expect(await listAll(api, resources.crds)).toEqual([]);
      await api.apply(resources.namespaces, {
        metadata: { name: "hallpass", labels: { "sync.hallpass.io/local-stack": "one-that-stopped" } },
      });
    });

    test("prints the context, only warns, starts no pod, and removes its webhooks", async () => {
      const before = readFileSync(kubeconfig);
      const { status, stdout, stderr } = await attempt("--demo");

      expect(status, stderr).toBe(0);
      expect(stderr).toMatch(/Using the context hallpass-local.*warn mode.*reaches admission.*Removed the webhooks/s);
      expect(stdout).toContain(
        "Warning: containers[shipper].securityContext.capabilities.add: SYS_MODULE is not listed",
      );
      expect([await webhooks(), await listAll(api, resources.daemonSets)]).toEqual([undefined, []]);
      expect(readFileSync(kubeconfig)).toEqual(before);
    });

    test("has no workload webhook that fails closed, and removes them on Ctrl-C too", async () => {
      const { signal } = await up("guest", "--kubeconfig", kubeconfig);
      const policies = (await webhooks()).webhooks.map(({ name, failurePolicy }) => `${name} ${failurePolicy}`);
      expect(policies).toEqual([
        "allowlists.hallpass.io Fail",
        "observe.hallpass.io Ignore",
        "connect.hallpass.io Ignore",
      ]);
      const rival = await hallpass(["up", "--dir", scratch.path("rival"), "--kubeconfig", kubeconfig]);
      expect(rival).toMatchObject({ status: 2, stderr: expect.stringContaining("seems to run Hallpass already") });
      await signal("SIGINT");
      expect(await webhooks()).toBeUndefined();
    });

    test("registers no workload webhook if the API server cannot reach it", async () => {
      const config = clusterAgentConfig.parse({ version: 1, cluster: "local", rootKey: "-" });
      const nobody = { url: `https://127.0.0.1:${await freePort()}/validate`, caBundle: "" };
      await expect(proveReachable(api, config, nobody, site.signal)).rejects.toThrow(/cannot reach.*--advertise/s);
      expect(await webhooks()).toBeUndefined();
      await removeWebhooks(api);
    });

    test("never replaces another's auto.gke.io API", async () => {
      await kubectlFor(kubeconfig)(["label", "crd", "workloadallowlists.auto.gke.io", "app.kubernetes.io/managed-by-"]);
      expect(await attempt()).toMatchObject({
        status: 2,
        stderr: expect.stringContaining("On GKE that API is Google's"),
      });
    });
  });
});

describeWith([...clusterPrograms, "cgroups", "root", "clang-14", "libbpf.so.1"], "hallpass up --node", () => {
  test("shows the demo pod's inventory and events, again after a restart, and leaves no process or cgroup behind", async () => {
    for (const _ of [1, 2]) {
      const since = new Date().toISOString();
      const { stack, signal, survivors } = await up("node", "--node");
      const root = readFileSync(`/proc/${stack.pids.nodeAgent}/cmdline`, "utf8").split("\0").at(-2);
      await expect
        .poll(async () => (await hallpass(["inventory", "--dir", scratch.path("node")])).stdout)
        .toMatch(/demo-etcd.*etcd/s);
      // After the restart, that inventory may still be the first run's.
      const pass = () => logLines(scratch.path("node/logs/nodeAgent.log")).find(({ scanned }) => scanned > 0);
      await expect.poll(() => [pass(), existsSync(root)]).toMatchObject([{ filtered_scope: 0 }, true]);
      const events = async () =>
        (await hallpass(["events", "--policy", "watch-pods", "--since", since, "--dir", scratch.path("node")])).stdout;
      await expect.poll(events, { interval: 1000 }).toMatch(/demo-etcd.*openat\("\/etc\/passwd"\)/);
      expect([await signal("SIGINT"), survivors(), existsSync(root)]).toEqual([0, [], false]);
    }
  });

  test("with --node-identity certificate, the demo node enrols and reports as its machine", async () => {
    const { stack, signal, survivors } = await up("machine", "--node", "--node-identity=certificate");
    await expect
      .poll(async () => (await hallpass(["inventory", "--dir", scratch.path("machine")])).stdout)
      .toMatch(/demo-etcd/);
    const objects = async () =>
      (await kubectlFor(stack.kubeconfig)(["get", "machines,csr,leases", "-n", "hallpass"])).stdout;
    await expect.poll(objects).toMatch(/demo-machine.*Approved,Issued.*hallpass-node-demo-node/s);
    expect([await signal("SIGINT"), survivors()]).toEqual([0, []]);
    const borrowed = await hallpass(["up", "--node-identity=certificate", "--kubeconfig", stack.kubeconfig]);
    expect(borrowed).toMatchObject({ status: 2, stderr: expect.stringContaining("leave out --kubeconfig") });
  });
});
