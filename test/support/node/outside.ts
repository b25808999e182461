import { readFileSync } from "node:fs";
import { expect } from "vitest";
import { loopback } from "../../../infra/processes/ports.ts";
import { commandFile } from "../../../infra/programs/package-root.ts";
import { installedProgram } from "../../../infra/programs/programs.ts";
import { outputOf } from "../command.ts";
import { documentsIn, yaml } from "../objects.ts";
import { addresses } from "./network.ts";
import { namespace, patiently, type Rig } from "./rig.ts";
import { kubeconfigWith, nodeName } from "./test-node.ts";

// Under emulation, each start of the cluster agent keeps the guest busy for about a minute.

/** Upgrades the chart so that the cluster agent's and the gateway's pods have nowhere to run, and waits for them to go. */
export async function upgradeWithoutPods(rig: Rig, ...options: string[]) {
  await rig.upgrade("--set=agent.nodeSelector.outside=yes,gateway.nodeSelector.outside=yes", ...options);
  // A rolling update may keep an old pod until a new one is ready.
  // kubectl's own wait can last for ever, since a Deployment makes its ReplicaSet again under the same name.
  await rig.kubectl("delete", "replicasets", "--all", "--wait=false", "-n", namespace);
  const onTheNode = [
    "--selector=app.kubernetes.io/component in (cluster-agent,gateway)",
    `--field-selector=spec.nodeName=${nodeName}`,
  ];
  await expect.poll(() => rig.kubectl("get", "pods", "-o", "name", "-n", namespace, ...onTheNode), patiently).toBe("");
}

/**
 * Runs one of the chart's Deployments as a process beside the guest, with its arguments, its files and a token of its
 * service account. Returns its ports by name. Call it again after an upgrade that changes the Deployment.
 */
export async function runOutside(rig: Rig, component: "cluster-agent" | "gateway") {
  const { folder, processes } = rig.workspace;
  const { spec } = (await rig.get("deployment", `hallpass-${component}`, "-n", namespace)).spec.template;
  const [{ args, ports }] = spec.containers;
  const write = (path: string, content) => folder.write(`outside/${component}/${path}`, content);

  for (const { secret, configMap } of spec.volumes[0].projected.sources) {
    const { data } = await rig.get(secret ? "secret" : "configmap", (secret ?? configMap).name, "-n", namespace);
    for (const { key, path } of secret?.items ?? Object.keys(data).map((key) => ({ key, path: key })))
      write(path, secret ? Buffer.from(data[key], "base64") : data[key]);
  }
  const token = await rig.kubectl("create", "token", spec.serviceAccountName, "-n", namespace, "--duration=2h");
  const kubeconfig = write("kubeconfig", kubeconfigWith(rig.node.kubeconfig, rig.node.apiServer.port, token.trim()));
  const cwd = folder.path(`outside/${component}`);
  const [config] = documentsIn(readFileSync(`${cwd}/agent.yaml`));
  write("agent.yaml", yaml({ ...config, kubernetes: { kubeconfig } }));

  await processes.stop(component);
  rig.node.network.workspace.processes.start(component, {
    command: process.execPath,
    args: [commandFile, ...args],
    cwd,
  });
  const port = Object.fromEntries(ports.map(({ name, containerPort }) => [name, containerPort]));
  const probe = ["wget", "-Y", "off", "-qO-", `http://${loopback}:${port.metrics}/readyz`];
  await processes.waitUntil(component, () => outputOf(rig.node.network.run(installedProgram("busybox"), probe)));
  return port;
}

/** Leads the webhook's Service to the cluster agent that runs outside. */
export async function routeWebhookOutside(rig: Rig, port: number) {
  const labels = { "kubernetes.io/service-name": "hallpass", "endpointslice.kubernetes.io/managed-by": "test" };
  await rig.create({
    apiVersion: "discovery.k8s.io/v1",
    kind: "EndpointSlice",
    metadata: { name: "hallpass-outside", namespace, labels },
    addressType: "IPv4",
    endpoints: [{ addresses: [addresses.host], conditions: { ready: true } }],
    ports: [{ name: "admission", port }],
  });
}
