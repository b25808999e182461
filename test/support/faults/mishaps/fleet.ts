import { readFileSync } from "node:fs";
import { KubeApi } from "../../../../clients/kubernetes/api.ts";
import { resources } from "../../../../clients/kubernetes/resources.ts";
import { silentLog } from "../../../../clients/logs/silent.ts";
import { Connection } from "../../../../clients/nats/connection.ts";
import { startControlPlane } from "../../../../infra/local/kubernetes/control-plane.ts";
import { enableWebhooks, installResources } from "../../../../infra/local/kubernetes/installation.ts";
import { isReady } from "../../../../infra/local/services/cluster-agent.ts";
import { noMetadataServerEnv } from "../../../../infra/local/services/pipeline.ts";
import { hallpassLaunch } from "../../../../infra/local/workspace/workspace.ts";
import { layout } from "../../../../infra/operator/layout.ts";
import { freePort, isListening, loopback } from "../../../../infra/processes/ports.ts";
import { findProgram } from "../../../../infra/programs/programs.ts";
import { agentUser, clusterAgentConfig } from "../../../../schemas/config/agent-config.ts";
import { MiB } from "../../../../schemas/limits.ts";
import { addNamespaceTo, denialIn, kubectlFor, metricAt } from "../../cluster.ts";
import { hallpass, outputOf } from "../../command.ts";
import { allowlist, documentsIn, pod, synchronizer, yaml } from "../../objects.ts";
import { testWorkspace } from "../../workspace.ts";
import { becomes } from "./checks.ts";

export const mishapPrograms = [
  "nats-server",
  "etcd",
  "kube-apiserver",
  "kube-controller-manager",
  "kubectl",
  "minio",
] as const;

export const natsStorageBytes = 64 * MiB;

/** Each name has an image of its own, so only the allowlist of that name admits its pod. */
export const podOf = (name: string) => pod({ metadata: { name }, container: { image: name, args: ["--run"] } });
export const fileOf = (name: string, args = ["--run"]) => yaml(allowlist({ name, entry: { image: name, args } }));

/** A synchronizer asks for the first folder, and `alwaysInstall` for the second. */
export const folders = { workloads: "production/workloads", others: "production/others" };

export type Fleet = Awaited<ReturnType<typeof startFleet>>;

/**
 * A fleet as `init` and `cluster add` make it: NATS with TLS and little storage, a worker, and the cluster `prod`. The
 * cluster `edge` has reported, and is then gone.
 */
export async function startFleet(workspace, hold?: string) {
  const { folder, processes, signal } = workspace;
  const path = (name: string) => folder.path(`fleet/${name}`);
  const read = (name: string) => readFileSync(path(name), "utf8");
  const write = (name: string, text: string): string => folder.write(`fleet/${name}`, text);
  const run = (...args: string[]) => hallpass(args, { cwd: path("") });
  const logged = (name: string, text: string) => readFileSync(processes.logOf(name), "utf8").split(text).length - 1;
  const config = () => documentsIn(read(layout.config))[0];

  const natsPort = await freePort();
  const url = `tls://${loopback}:${natsPort}`;
  await outputOf(hallpass(["init", "--dir", path(""), "--nats-url", url]));
  const groupIn = (name: string, always: string) => ({ name, approvedPaths: [`${name}/*`], alwaysInstall: [always] });
  const settings = {
    sources: [{ name: "main", folder: "bucket", default: true, hold: hold === "0" ? 0 : hold }],
    groups: [groupIn("production", `${folders.others}/*`), groupIn("canary", "canary/*")],
    // Longer than a run, so that no listing makes up for a watch that has stopped.
    reconcileEvery: "1h",
  };
  write(layout.config, yaml({ ...config(), ...settings }));
  for (const name of ["prod", "edge"]) await outputOf(run("cluster", "add", name, "--group", "production"));
  write(
    layout.serverConfig,
    read(layout.serverConfig).replace(/^jetstream: \{/m, `$& max_file_store: ${natsStorageBytes},`),
  );

  const natsArgs = ["--config", path(layout.serverConfig), "--addr", loopback];
  const natsLaunch = { command: await findProgram("nats-server", workspace), args: natsArgs };
  async function restartNats() {
    await processes.stop("nats");
    processes.start("nats", natsLaunch);
    await processes.waitUntil("nats", () => isListening(natsPort));
  }
  async function startWorker(name: string, file: string, env = {}) {
    const launch = hallpassLaunch("worker", "--config", path(file));
    await processes.stop(name);
    processes.start(name, { ...launch, env: { ...noMetadataServerEnv, ...env } });
    const before = logged(name, "the worker has started");
    await processes.waitUntil(name, async () => logged(name, "the worker has started") > before);
  }
  await restartNats();
  await startWorker("worker", layout.config);

  async function startCluster(name: string, site, controllers: string[] = []) {
    const kubeconfig = await startControlPlane(site, controllers);
    const api = new KubeApi({ kubeconfig });
    site.defer(() => api.close());
    const [file, port, metricsPort] = [`${layout.cluster(name)}/agent.yaml`, await freePort(), await freePort()];
    const [written] = documentsIn(read(file));
    const agent = clusterAgentConfig.parse(written);
    const here = {
      admission: { host: loopback, port, url: `https://${loopback}:${port}`, drain: 0 },
      metrics: { host: loopback, port: metricsPort },
      kubernetes: { kubeconfig, as: agentUser(agent) },
    };
    await installResources(api, agent, name);
    const launch = hallpassLaunch("agent", "cluster", "--config", write(file, yaml({ ...written, ...here })));
    site.processes.start("clusterAgent", launch);
    await site.processes.waitUntil("clusterAgent", () => isReady(metricsPort));
    await enableWebhooks(api, agent, signal);
    await becomes(`${name}'s state`, () => stateOf(name), "reporting");
    return { api, kubeconfig, metricsUrl: `http://${loopback}:${metricsPort}/metrics` };
  }
  const status = async () => (await run("status", "-o", "json")).json();
  const stateOf = async (cluster: string) => (await status()).clusters.find(({ name }) => name === cluster).state;

  const edge = testWorkspace();
  await startCluster("edge", edge).finally(edge.close);
  const controllers = ["daemonset", "deployment", "replicaset", "cronjob", "job"];
  const { api, kubeconfig, metricsUrl } = await startCluster("prod", workspace, controllers);
  await addNamespaceTo(api, "tools");
  const node = await api.put(resources.nodes, { metadata: { name: "only" } });
  await api.put(resources.nodes, { ...node, spec: {} }, node.metadata.resourceVersion);
  const askFor = (paths: string) => api.apply(resources.synchronizers, synchronizer("workloads", [paths]));
  await askFor(`${folders.workloads}/*`);

  const admits = async (object) => (await denialIn(api, object)) === undefined;
  const bucket = (): string => config().sources[0].folder;
  const upload = (key: string, text: string) => write(`${bucket()}/${key}`, text);
  return {
    ...{ workspace, api, path, read, write, run, logged, config, status, stateOf },
    ...{ restartNats, startWorker, askFor, admits, bucket, upload },
    kubectl: kubectlFor(kubeconfig),
    metric: (name: string) => metricAt(metricsUrl, name),
    holds: async () => (await run("holds", "list", "--cluster", "prod", "-o", "json")).json().holds,

    /** Uploads an allowlist, and returns its local file once the API server admits its pod. */
    async install(name: string, into = folders.others) {
      const file = upload(`${into}/${name}.yaml`, fileOf(name));
      await becomes(`${name} is admitted`, () => admits(podOf(name)), true);
      return file;
    },

    /** Edits `hallpass.yaml`, and returns once the worker has taken that up. */
    async edit(change: (config) => void) {
      const [edited, before] = [config(), logged("worker", "the worker has started")];
      change(edited);
      write(layout.config, yaml(edited));
      await becomes("the worker has reloaded", () => logged("worker", "the worker has started") > before, true);
    },

    async connect() {
      const nats = { url, credentials: path(layout.pipelineCredentials), ca: path(layout.authority) };
      const connection = await Connection.open(nats, { name: "test", log: silentLog });
      workspace.defer(() => connection.close());
      return connection;
    },
  };
}
