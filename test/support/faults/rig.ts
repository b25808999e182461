import { readFileSync } from "node:fs";
import { KubeApi } from "../../../clients/kubernetes/api.ts";
import { startControlPlane } from "../../../infra/local/kubernetes/control-plane.ts";
import { isReady, startClusterAgent } from "../../../infra/local/services/cluster-agent.ts";
import { noMetadataServerEnv, startPipeline } from "../../../infra/local/services/pipeline.ts";
import { freePort, isListening, loopback } from "../../../infra/processes/ports.ts";
import { commandFile } from "../../../infra/programs/package-root.ts";
import { addNamespaceTo } from "../cluster.ts";
import { pipelineTarget, startMinio } from "../minio.ts";
import { startNatsCluster } from "../nats-cluster.ts";
import { addNode, runPod } from "../nodes.ts";
import { documentsIn, pod, yaml } from "../objects.ts";
import { startRegistry } from "../registry.ts";

export const faultPrograms = [
  "nats-server-newest",
  "etcd",
  "kube-apiserver",
  "kube-controller-manager",
  "minio",
  "docker-registry",
] as const;

/** Three NATS servers, two workers, MinIO, a registry, an API server, and two cluster agents with every role. */
export async function startFaultRig(workspace) {
  const { folder, processes } = workspace;
  const { nats, servers } = await startNatsCluster(workspace);
  const minio = await startMinio(workspace, pipelineTarget({ ...nats, url: servers[0].url }));
  const [bucket, registry] = [await minio.createBucket("allowlists", "PIPELINE"), await startRegistry(workspace)];
  startPipeline(workspace, nats, {
    nats: { url: nats.url, credentials: nats.pipelineCredentials, observer: nats.observerCredentials, replicas: 3 },
    sources: [
      {
        name: "minio",
        url: "s3://allowlists",
        endpoint: minio.endpoint,
        default: true,
        uncheckedDigests: "refuse",
        hold: 0,
      },
    ],
    registries: [{ host: registry.host }],
    alwaysInstall: "*",
  });
  processes.start("worker2", {
    command: process.execPath,
    args: [commandFile, "worker", "--config", folder.path("hallpass.yaml")],
    env: noMetadataServerEnv,
  });

  const kubeconfig = await startControlPlane(workspace);
  const api = new KubeApi({ kubeconfig });
  workspace.defer(() => api.close());
  const first = await startClusterAgent(workspace, {
    api,
    kubeconfig,
    nats,
    gateway: {},
    onRegistering: () => undefined,
  });
  const replicas = [{ name: "clusterAgent", ...first }, await startSecondAgent(workspace, first)];
  await addNamespaceTo(api, "tools");
  const node = { token: await addNode(api, "n"), ...(await runPod(api, pod({ hostPID: false, nodeName: "n" }))) };

  const logged = (name: string, text: string) => {
    const count = () => readFileSync(processes.logOf(name), "utf8").split(text).length;
    return { before: count, isUp: async (before: number) => count() > before };
  };
  const answers = (isUp: () => Promise<unknown>) => ({ before: () => 0, isUp });
  /** How to tell that each process is serving again. It may still be catching up. */
  const targets = {
    ...Object.fromEntries(servers.map(({ name, port }) => [name, answers(() => isListening(port))])),
    ...Object.fromEntries(["worker", "worker2"].map((name) => [name, logged(name, "the worker has started")])),
    ...Object.fromEntries(replicas.map(({ name }) => [name, logged(name, "gateway has started")])),
    minio: answers(async () => (await fetch(`${minio.endpoint}/minio/health/cluster`)).ok),
    [registry.name]: answers(() => isListening(Number(registry.host.split(":")[1]))),
    apiServer: answers(() => api.call({ path: "/readyz" })),
    etcd: answers(() => api.call({ path: "/readyz" })),
  };
  return { workspace, nats, bucket, registry, api, replicas, node, targets };
}

export type FaultRig = Awaited<ReturnType<typeof startFaultRig>>;

async function startSecondAgent({ folder, processes }, first) {
  const [settings] = documentsIn(readFileSync(folder.path("agent.yaml")));
  const [port, gatewayPort, metricsPort, name] = [
    await freePort(),
    await freePort(),
    await freePort(),
    "clusterAgent2",
  ];
  const own = {
    admission: { ...settings.admission, port, replica: name },
    gateway: { ...settings.gateway, port: gatewayPort },
    metrics: { host: loopback, port: metricsPort },
  };
  const config = folder.write(`${name}.yaml`, yaml({ ...settings, ...own }));
  processes.start(name, { command: process.execPath, args: [commandFile, "agent", "cluster", "--config", config] });
  await processes.waitUntil(name, () => isReady(metricsPort));
  const at = (url: string, port: number) => url.replace(/:\d+/, `:${port}`);
  return {
    ...first,
    name,
    url: at(first.url, port),
    gateway: { ...first.gateway, url: at(first.gateway.url, gatewayPort) },
  };
}
