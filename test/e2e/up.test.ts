import { mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { KubeApi } from "../../clients/kubernetes/api.ts";
import { resources } from "../../clients/kubernetes/resources.ts";
import { proveReachable, removeWebhooks } from "../../infra/local/kubernetes/installation.ts";
import { freePort } from "../../infra/processes/ports.ts";
import { installedProgram } from "../../infra/programs/programs.ts";
import { clusterAgentConfig } from "../../schemas/config/agent-config.ts";
import { kubectlFor, listAll } from "../support/cluster.ts";
import { hallpass } from "../support/command.ts";
import { controlPlaneFor } from "../support/control-plane.ts";
import { cluster as clusterPrograms, describeWith } from "../support/needs.ts";
import { Scratch } from "../support/scratch.ts";
import { up } from "../support/up.ts";
import { testWorkspace } from "../support/workspace.ts";

const scratch = new Scratch();
afterAll(() => scratch.remove());

describeWith(clusterPrograms, "hallpass up", () => {
  test("plays the example, exits 0 outside a terminal, and leaves the user's kubeconfig alone", async () => {
    const decoy = scratch.write("home/.kube/config", "not a kubeconfig");
    const env = { ...process.env, HOME: scratch.path("home"), KUBECONFIG: decoy };

    const { status, stdout, stderr } = await hallpass(["up", "--demo", "--dir", scratch.path("own")], { env });

    expect(status, stderr).toBe(0);
    expect(stdout).toMatch(
      /needs an allowlist.*condition met.*log-shipper created.*SYS_MODULE is not listed.*editor does not hold.*Try next/s,
    );
    expect(readFileSync(decoy, "utf8")).toBe("not a kubeconfig");
  });

  test("without an API server, plays the example in the pipeline and says what is missing", async () => {
    mkdirSync(scratch.path("only-nats"));
    symlinkSync(installedProgram("nats-server"), scratch.path("only-nats/nats-server"));
    const env = { PATH: scratch.path("only-nats"), HALLPASS_TOOLS: scratch.path("no-tools") };

    const { status, stdout, stderr } = await hallpass(["up", "--demo", "--dir", scratch.path("bare")], { env });

    expect(status, stderr).toBe(0);
    expect(stderr).toMatch(/kube-apiserver is not on PATH.*Linux: .*macOS: /s);
    expect(stdout).toMatch(/needs an allowlist.*Accepted.*SYS_MODULE is not listed.*editor does not hold/s);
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
    const workspace = testWorkspace();
    let kubeconfig: string;
    let api: KubeApi;
    const webhooks = () => api.get(resources.webhooks, "hallpass");
    const attempt = (...args) => hallpass(["up", "--dir", scratch.path("guest"), "--kubeconfig", kubeconfig, ...args]);

    beforeAll(async () => {
      kubeconfig = await controlPlaneFor(workspace);
      api = new KubeApi({ kubeconfig });
      workspace.defer(() => api.close());
    });
    afterAll(() => workspace.close());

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
      expect(await listAll(api, { ...resources.roleBindings, namespace: "hallpass-demo" })).toEqual([]);
      expect(readFileSync(kubeconfig)).toEqual(before);
    });

    test("has no workload webhook that fails closed, and removes them on Ctrl-C too", async () => {
      const { signal } = await up(scratch.path("guest"), "--kubeconfig", kubeconfig);
      const policies = (await webhooks()).webhooks.map(({ name, failurePolicy }) => `${name} ${failurePolicy}`);
      expect(policies).toEqual([
        "allowlists.hallpass.io Fail",
        "observe.hallpass.io Ignore",
        "observe-indirect.hallpass.io Ignore",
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
      await expect(proveReachable(api, config, nobody, workspace.signal)).rejects.toThrow(/cannot reach.*--advertise/s);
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
