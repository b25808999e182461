import { mkdirSync, readFileSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { KubeApi } from "../../clients/kubernetes/api.ts";
import { resources } from "../../clients/kubernetes/resources.ts";
import { freePort, isListening, loopback } from "../../infra/processes/ports.ts";
import { commandFile } from "../../infra/programs/package-root.ts";
import { installedProgram } from "../../infra/programs/programs.ts";
import { agentUser } from "../../schemas/config/agent-config.ts";
import { addNamespaceTo, denialIn, kubectlFor, resourceOf } from "../support/cluster.ts";
import { outputOf } from "../support/command.ts";
import { controlPlaneFor } from "../support/control-plane.ts";
import { chart, helmFor, initFleet } from "../support/helm.ts";
import { cluster, describeWith } from "../support/needs.ts";
import { allowlist, documentsIn, pod, synchronizer, yaml } from "../support/objects.ts";
import { testWorkspace } from "../support/workspace.ts";

// There is no kubelet here. Each pod's command runs as a process, in a folder that holds what its volumes would.
describeWith([...cluster, "helm"], "the chart, with every component, on a real API server", () => {
  const workspace = testWorkspace();
  const { folder, processes } = workspace;
  const namespace = "--namespace=guard";
  let api;
  let helm;
  let kubectl;
  let kubeconfig;
  let options;
  let notes;

  const get = async (...words) => JSON.parse(await outputOf(kubectl(["get", namespace, "-o", "json", ...words])));
  const install = () => outputOf(helm("install", "hallpass", chart, namespace, "--create-namespace", ...options));
  const upgrade = (...more) =>
    outputOf(helm("upgrade", "hallpass", chart, namespace, "--reset-then-reuse-values", ...more));
  const webhooks = async () => (await api.get(resources.webhooks, "hallpass"))?.webhooks;

  async function unpack(workload) {
    const { containers, volumes } = (await get(workload)).spec.template.spec;
    const [{ args, workingDir, volumeMounts }] = containers;
    for (const { name, mountPath } of volumeMounts) {
      for (const { secret, configMap } of volumes.find((it) => it.name === name)?.projected?.sources ?? []) {
        const { data } = await get(secret ? "secret" : "configmap", (secret ?? configMap).name);
        for (const { key, path } of secret?.items ?? Object.keys(data).map((key) => ({ key, path: key })))
          folder.write(`${workload}${mountPath}/${path}`, secret ? atob(data[key]) : data[key]);
      }
    }
    return { args, cwd: folder.path(`${workload}${workingDir}`) };
  }

  async function startAgent(port) {
    const { args, cwd } = await unpack("deployment/hallpass-cluster-agent");
    const [config] = documentsIn(readFileSync(`${cwd}/agent.yaml`));
    const outside = {
      admission: { host: loopback, port, url: `https://${loopback}:${port}`, drain: 0 },
      metrics: undefined,
      kubernetes: { kubeconfig, as: agentUser(config) },
    };
    folder.write("deployment/hallpass-cluster-agent/etc/hallpass/agent.yaml", yaml({ ...config, ...outside }));
    processes.start("agent", { command: process.execPath, args: [commandFile, ...args], cwd });
  }

  beforeAll(async () => {
    kubeconfig = await controlPlaneFor(workspace);
    api = new KubeApi({ kubeconfig });
    workspace.defer(() => api.close());
    [helm, kubectl] = [helmFor(folder.path("helm"), kubeconfig), kubectlFor(kubeconfig)];
    await addNamespaceTo(api, "tools");
    const port = await freePort();
    const fleet = await initFleet(folder.path("fleet"), `tls://${loopback}:${port}`);
    options = [
      ...Object.values(fleet).flat(),
      `--set=nats.port=${port},image.repository=registry.example.com/hallpass`,
    ];
    notes = await install();

    const nats = await unpack("statefulset/hallpass-nats");
    processes.start("nats", {
      ...nats,
      command: installedProgram("nats-server"),
      args: [...nats.args, "-a", loopback],
    });
    await processes.waitUntil("nats", () => isListening(port));
    const { args, cwd } = await unpack("deployment/hallpass-worker");
    // The watch can miss a file that comes together with its folder, and reconcile is a minute away.
    mkdirSync(`${cwd}/bucket/cni`, { recursive: true });
    processes.start("worker", { command: process.execPath, args: [commandFile, ...args], cwd });
    await startAgent(await freePort());
  });
  afterAll(() => workspace.close());

  test("starts in warn, and says how to enforce", async () => {
    const warnings = async () => (await api.dryRun(resourceOf(pod()), pod())).join();
    await expect.poll(warnings).toContain("needs an allowlist");
    expect(notes).toContain("--reset-then-reuse-values --set enforcement.mode=enforce");
  });

  test("an upgrade leaves the agent's webhooks alone, and the next agent enforces", async () => {
    // A running agent would repair them.
    await processes.stop("agent");
    const before = await webhooks();
    await upgrade("--set=enforcement.mode=enforce");
    expect(await webhooks()).toEqual(before);

    await startAgent(await freePort());
    await expect.poll(() => denialIn(api, pod())).toContain("needs an allowlist");
  });

  test("the chart's worker and NATS carry an upload to the agent", async () => {
    folder.write("deployment/hallpass-worker/etc/hallpass/bucket/cni/agent.yaml", yaml(allowlist()));
    await expect.poll(() => denialIn(api, pod())).toBeUndefined();
  });

  test("an uninstall leaves no webhook, though the agent still runs, and keeps the synchronizers", async () => {
    const other = pod({ container: { image: "registry.example.com/other" } });
    expect(await denialIn(api, other)).toContain("needs an allowlist");
    await api.apply(resources.synchronizers, synchronizer("mine", ["cni/*"]));

    await outputOf(helm("uninstall", "hallpass", namespace));
    await expect.poll(() => denialIn(api, other)).toBeUndefined();
    expect((await get("validatingwebhookconfigurations")).items).toEqual([]);
    expect(await api.get(resources.clusterRoles, "hallpass-cluster-agent")).toBeUndefined();

    await install();
    expect(await api.get(resources.synchronizers, "mine")).toBeDefined();
  });
});
