import { afterAll, beforeAll, expect, onTestFailed, test } from "vitest";
import { KubeApi } from "../../clients/kubernetes/api.ts";
import { resources } from "../../clients/kubernetes/resources.ts";
import { pause } from "../../clients/pause.ts";
import { commandFile } from "../../infra/local/package-root.ts";
import { installedProgram } from "../../infra/local/programs.ts";
import { messageOf } from "../../schemas/errors.ts";
import { addNamespaceTo, denialIn } from "../support/cluster.ts";
import { hallpass, outputOf } from "../support/command.ts";
import { chart, helmFor, initFleet } from "../support/helm.ts";
import { busyboxImage, hallpassImage, imageBuilder } from "../support/images.ts";
import { describeWith } from "../support/needs.ts";
import { addresses } from "../support/node/network.ts";
import { cniConfig, nodeName, nodeNeeds, startTestNode } from "../support/node/test-node.ts";
import { pod, yaml } from "../support/objects.ts";
import { testSite } from "../support/site.ts";

/** Emulation is slow, and more so on a busy machine. */
const slowMs = 480_000;

describeWith([...nodeNeeds, "helm", "node-24"], "the image and the chart, on a real node that has no CNI yet", () => {
  const site = testSite();
  const { folder } = site;
  const namespace = "--namespace=hallpass";
  let node;
  let api;
  let helm;
  let fleet;

  const cni = pod({
    metadata: { name: "cni" },
    hostNetwork: true,
    restartPolicy: "Never",
    tolerations: [{ operator: "Exists" }],
    volumes: [{ name: "config", hostPath: { path: "/etc/cni/net.d", type: "DirectoryOrCreate" } }],
    container: {
      image: busyboxImage,
      command: ["sh", "-c", `echo '${cniConfig}' > /config/pods.conflist`],
      securityContext: { privileged: true },
      volumeMounts: [{ name: "config", mountPath: "/config" }],
    },
  });
  const kubectl = (...args) => outputOf(node.kubectl(args));
  const agents = async () => JSON.parse(await kubectl("get", "pods", namespace, "-o", "json")).items;
  const nodeReadiness = () =>
    kubectl("get", "node", nodeName, "-o", 'jsonpath={.status.conditions[?(@.type=="Ready")].status}');
  const explainFailure = () =>
    onTestFailed(async () => {
      console.error((await node.kubectl(["get", "events", "--all-namespaces"])).stdout);
      console.error(await node.shell("tail -n 30 /var/log/pods/*/*/*.log"));
    });

  beforeAll(async () => {
    node = await startTestNode(site, [await imageBuilder(folder.path("images")).hallpass()]);
    api = new KubeApi({ kubeconfig: node.kubeconfig });
    site.defer(() => api.close());
    helm = (...args) => outputOf(helmFor(folder.path("helm"), node.kubeconfig)(...args, namespace));
    await addNamespaceTo(api, "tools");

    fleet = await initFleet(folder.path("fleet"), `tls://${addresses.host}:4222`);
    const { processes } = node.network.site;
    const cwd = folder.path("fleet");
    processes.start("nats", { command: installedProgram("nats-server"), args: ["-c", "nats/server.conf"], cwd });
    processes.start("worker", { command: process.execPath, args: [commandFile, "worker"], cwd });
  }, slowMs);
  afterAll(() => site.close());

  test("the agent runs as a pod while the node is not ready, and refuses the CNI", { timeout: slowMs }, async () => {
    explainFailure();
    const [repository, tag] = hallpassImage.split(":");
    const values = {
      image: { repository, tag, pullPolicy: "Never" },
      enforcement: { mode: "enforce" },
      agent: { replicas: 1, apiServer: node.apiServer, existingSecret: "prod" },
    };
    const options = ["--values", folder.write("values.yaml", yaml(values)), ...fleet.agentConfig];
    await kubectl("create", "namespace", "hallpass");
    await kubectl("create", "secret", "generic", "prod", namespace, "--from-file", folder.path("fleet/clusters/prod"));
    await helm("install", "hallpass", chart, "--wait", ...options);

    expect(await nodeReadiness()).toBe("False");
    await expect.poll(() => denialIn(api, cni)).toContain("needs an allowlist");
    expect((await node.kubectl(["create", "-f", "-"], yaml(cni))).stderr).toContain("needs an allowlist");
  });

  test("an upload makes the refused pod run, and so the node ready", { timeout: slowMs }, async () => {
    explainFailure();
    folder.write("fleet/bucket/cni/pass.yaml", await outputOf(hallpass(["generate", "-"], { input: yaml(cni) })));
    await expect.poll(() => denialIn(api, cni), { timeout: 90_000, interval: 500 }).toBeUndefined();

    await outputOf(node.kubectl(["create", "-f", "-"], yaml(cni)));
    await kubectl("wait", "--for=condition=Ready", `node/${nodeName}`, "--timeout=180s");
    expect(await node.shell("cat /etc/cni/net.d/pods.conflist")).toBe(`${cniConfig}\n`);
  });

  // Two more starts of the agent take minutes under emulation, which every run cannot afford.
  if (process.env.HALLPASS_TEST_UPGRADE)
    test("an upgrade to two replicas on the pod network refuses no request", { timeout: slowMs }, async () => {
      explainFailure();
      const another = { ...cni, metadata: { ...cni.metadata, name: "another" } };
      const [old] = await agents();
      const answers = [];
      let isOver = false;
      const asking = (async () => {
        for (; !isOver; await pause(200)) answers.push(await denialIn(api, another).catch(messageOf));
      })();
      try {
        const change = "--set=agent.hostNetwork=false,agent.replicas=2";
        await helm("upgrade", "hallpass", chart, "--reset-then-reuse-values", change, "--wait");
        await kubectl("wait", "--for=delete", `pod/${old.metadata.name}`, namespace, "--timeout=120s");
      } finally {
        isOver = true;
        await asking;
      }

      expect(answers.length).toBeGreaterThan(20);
      expect(answers.filter(Boolean)).toEqual([]);
      expect((await agents()).map(({ status }) => status.containerStatuses[0])).toMatchObject([
        { ready: true, restartCount: 0 },
        { ready: true, restartCount: 0 },
      ]);
      expect(await denialIn(api, pod())).toContain("needs an allowlist");
    });

  test("an uninstall leaves no webhook", async () => {
    await helm("uninstall", "hallpass");
    expect(await api.get(resources.webhooks, "hallpass")).toBeUndefined();
    await expect.poll(() => denialIn(api, pod()).catch(messageOf)).toBeUndefined();
  });
});
