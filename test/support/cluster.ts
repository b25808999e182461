import { once } from "node:events";
import { readFileSync, rmSync } from "node:fs";
import { request as post } from "node:https";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { replaceFile } from "../../clients/files/write-file.ts";
import { ApiError, KubeApi } from "../../clients/kubernetes/api.ts";
import { type Resource, resources } from "../../clients/kubernetes/resources.ts";
import { isReady } from "../../infra/local/services/cluster-agent.ts";
import { LocalStack, type StackOptions } from "../../infra/local/stack.ts";
import { freePort, loopback } from "../../infra/processes/ports.ts";
import { runToEnd } from "../../infra/processes/run.ts";
import { commandFile } from "../../infra/programs/package-root.ts";
import { installedProgram } from "../../infra/programs/programs.ts";
import { workloadKinds } from "../../schemas/kubernetes/workload.ts";
import { hallpass, outputOf } from "./command.ts";
import { borrowControlPlane } from "./control-plane.ts";
import { documentsIn, synchronizer, yaml } from "./objects.ts";
import { Scratch } from "./scratch.ts";

export function kubectlFor(kubeconfig: string) {
  const env = { ...process.env, KUBECONFIG: kubeconfig, KUBECACHEDIR: `${kubeconfig}-cache` };
  return (args: string[], input?: string) => runToEnd(installedProgram("kubectl"), args, { env, input });
}

export function resourceOf({ apiVersion, kind, metadata }) {
  return {
    apiVersion,
    kind,
    plural: workloadKinds.find((known) => known.kind === kind).resource,
    namespace: metadata.namespace,
  };
}

/** For `intervals`, where a test waits for what sync finds only by looking again. */
export const quickResync = { resync: "250ms" };

/** The local stack, with the handles that tests and benchmarks need. */
export async function startCluster(options: Partial<StackOptions> = {}) {
  const scratch = new Scratch();
  // An API server that signs machines' certificates has flags of its own.
  const plane = options.nodeIdentity ? undefined : await borrowControlPlane();
  const stack = await LocalStack.start({
    controlPlane: plane?.join,
    dir: scratch.root,
    progress: () => undefined,
    signal: new AbortController().signal,
    ...options,
  });
  const { kubeconfig, bucket } = stack.description;
  const api = new KubeApi({ kubeconfig });
  const { processes } = stack.workspace;
  const status = async (name: string) => (await api.get(resources.synchronizers, name))?.status;

  return {
    stack,
    api,
    processes,
    /** Has the processes `apiServer` and `etcd`. */
    controlPlane: plane?.processes ?? processes,
    kubectl: kubectlFor(kubeconfig),
    upload: (path: string, content: string | Uint8Array) => replaceFile(join(bucket, path), content),
    removeFile: (path: string) => rmSync(join(bucket, path)),
    sync: (name: string, paths: string[], spec = {}) =>
      api.apply(resources.synchronizers, synchronizer(name, paths, spec)),
    view: (name: string) => api.get(resources.allowlists, name),
    status,
    files: async (name: string) => (await status(name))?.managedAllowlistStatus,

    /** What `kubectl wait --for=condition=Ready` waits for. */
    async ready(name: string) {
      await processes.waitUntil("clusterAgent", async () => {
        const { metadata, status } = await api.get(resources.synchronizers, name);
        const [condition] = status?.conditions ?? [];
        if (condition?.status === "True" && condition.observedGeneration === metadata.generation) return true;
        throw new Error(JSON.stringify(status));
      });
    },

    /** Waits until the cluster reports a hold on this path, and ends it. */
    releaseHolds: (path: string) =>
      processes.waitUntil("clusterAgent", () => outputOf(hallpass(["holds", "release", path, "--dir", scratch.root]))),

    /** Each of `changes` is merged into that section of its configuration. */
    async restartAgent(changes = {}) {
      const { folder } = stack.workspace;
      const [settings] = documentsIn(readFileSync(folder.path("agent.yaml")));
      for (const [section, change] of Object.entries(changes)) settings[section] = { ...settings[section], ...change };
      folder.write("agent.yaml", yaml(settings));
      await processes.stop("clusterAgent");
      processes.start("clusterAgent");
      await processes.waitUntil("clusterAgent", () => isReady(Number(new URL(stack.description.metricsUrl).port)));
    },

    /** Another process of the cluster agent, on ports of its own. */
    async startReplica(name: string, role: string, intervals = options.intervals) {
      const { config, ...replica } = await replicaOf(stack, name, {}, intervals);
      processes.start(name, {
        command: process.execPath,
        args: [commandFile, "agent", "cluster", "--config", config, "--role", role],
      });
      await processes.waitUntil(name, () => isReady(replica.metricsPort));
      return replica;
    },

    metric: (name: string, url = stack.description.metricsUrl) => metricAt(url, name),
    addNamespace: (name: string, ...serviceAccounts: string[]) => addNamespaceTo(api, name, serviceAccounts),
    denial: (object) => denialIn(api, object),

    /** Admission's own answer, with what the API server keeps for its audit log. */
    async review(object, userInfo = { username: "admin", groups: ["system:masters"] }) {
      const { admissionUrl, admissionCa } = stack.description;
      const request = {
        uid: "u",
        kind: { kind: object.kind },
        operation: "CREATE",
        namespace: object.metadata.namespace,
        dryRun: true,
        userInfo,
        object,
      };
      const sent = post(admissionUrl, { method: "POST", ca: readFileSync(admissionCa), agent: false });
      const [response] = await once(
        sent.end(JSON.stringify({ apiVersion: "admission.k8s.io/v1", kind: "AdmissionReview", request })),
        "response",
      );
      return (await json(response)).response;
    },
    async stop() {
      api.close();
      await stack.stop();
      await plane?.giveBack();
      scratch.remove();
    },
  };
}

export async function addNamespaceTo(api: KubeApi, name: string, serviceAccounts: string[] = []) {
  await api.apply(resources.namespaces, { metadata: { name } });
  for (const account of ["default", ...serviceAccounts]) {
    await api.apply({ ...resources.serviceAccounts, namespace: name }, { metadata: { name: account } });
  }
}

/** Hallpass's denial of a workload, or nothing. Any other refusal by the API server is thrown. */
export async function denialIn(api: KubeApi, object): Promise<string | undefined> {
  try {
    await api.dryRun(resourceOf(object), object);
    return undefined;
  } catch (error) {
    if (error instanceof ApiError && error.message.includes('.hallpass.io" denied the request')) return error.message;
    throw error;
  }
}

export async function replicaOf(
  { workspace: { folder } }: LocalStack,
  name: string,
  changes = {},
  intervals = undefined,
) {
  const [settings] = documentsIn(readFileSync(folder.path("agent.yaml")));
  const [port, metricsPort] = [await freePort(), await freePort()];
  const own = {
    intervals,
    admission: { ...settings.admission, port, replica: name, ...changes },
    metrics: { host: loopback, port: metricsPort },
  };
  return {
    config: folder.write(`${name}.yaml`, yaml({ ...settings, ...own })),
    port,
    metricsPort,
    metricsUrl: `http://${loopback}:${metricsPort}/metrics`,
  };
}

/** The sum of the samples that start with `hallpass_` and `name`. */
export async function metricAt(url: string, name: string) {
  const lines = (await (await fetch(url, { headers: { connection: "close" } })).text()).split("\n");
  return lines
    .filter((line) => line.startsWith(`hallpass_${name}`))
    .reduce((total, line) => total + Number(line.split(" ").at(-1)), 0);
}

export async function listAll(api: KubeApi, resource: Resource) {
  const items = [];
  await api.list({ resource }, (item) => items.push(item));
  return items;
}
