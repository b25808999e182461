import { rmSync } from "node:fs";
import { join } from "node:path";
import { ApiError, KubeApi } from "../../clients/kubernetes/api.ts";
import { resources } from "../../clients/kubernetes/resources.ts";
import { installedProgram } from "../../infra/local/programs.ts";
import { runToEnd } from "../../infra/local/run.ts";
import { LocalStack, type StackOptions } from "../../infra/local/stack.ts";
import { workloadKinds } from "../../schemas/workload.ts";
import { synchronizer } from "./objects.ts";
import { Scratch, writeFile } from "./scratch.ts";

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

/** The local stack, with the handles that tests and benchmarks need. */
export async function startCluster(options: Partial<StackOptions> = {}) {
  const scratch = new Scratch();
  const stack = await LocalStack.start({
    dir: scratch.root,
    progress: () => undefined,
    signal: new AbortController().signal,
    ...options,
  });
  const { kubeconfig, bucket } = stack.description;
  const api = new KubeApi({ kubeconfig });
  const { processes } = stack.site;
  const status = async (name: string) => (await api.get(resources.synchronizers, name))?.status;

  return {
    stack,
    api,
    processes,
    kubectl: kubectlFor(kubeconfig),
    upload: (path: string, content: string | Uint8Array) => writeFile(join(bucket, path), content),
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

    addNamespace: (name: string, ...serviceAccounts: string[]) => addNamespaceTo(api, name, serviceAccounts),
    denial: (object) => denialIn(api, object),

    async stop() {
      api.close();
      await stack.stop();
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
    await api.rehearse(resourceOf(object), object);
    return undefined;
  } catch (error) {
    if (error instanceof ApiError && error.message.includes('.hallpass.io" denied the request')) return error.message;
    throw error;
  }
}
