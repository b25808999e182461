import { readFileSync } from "node:fs";
import { KubeApi } from "../../clients/kubernetes/api.ts";
import { createUserSeed, publicKeyOfSeed } from "../../clients/nats/credentials.ts";
import { reportKeyOf } from "../../infra/keys/generate.ts";
import { startClusterAgent } from "../../infra/local/services/cluster-agent.ts";
import { startNats } from "../../infra/local/services/nats-server.ts";
import { reportKeyFile, startPipeline } from "../../infra/local/services/pipeline.ts";
import { keyFiles } from "../../infra/operator/layout.ts";
import { addNamespaceTo, denialIn, quickResync, resourceOf } from "./cluster.ts";
import { hallpass } from "./command.ts";
import { controlPlaneFor } from "./control-plane.ts";
import { testWorkspace } from "./workspace.ts";

/**
 * One NATS and one worker, and the clusters `staging` and `prod`, each with an API server and an agent of its own. Each
 * is in the group of its name. `settings` are added to the pipeline's configuration.
 */
export async function startTwoClusters(settings: object) {
  const hub = testWorkspace();
  const sites = ["staging", "prod"].map((name) => ({ name, workspace: testWorkspace(), seed: createUserSeed() }));
  const stop = async () => {
    for (const { close } of [...sites.map(({ workspace }) => workspace), hub]) await close();
  };

  const nats = await startNats(
    hub,
    sites.map(({ name, seed }) => ({ name, nkey: publicKeyOfSeed(seed) })),
  );
  const keyOf = ({ folder }) => reportKeyOf(readFileSync(reportKeyFile(folder), "utf8"));
  startPipeline(hub, nats, {
    groups: sites.map(({ name }) => ({ name })),
    clusters: sites.map(({ name, workspace }) => ({ name, group: name, reportKey: keyOf(workspace) })),
    ...settings,
  });

  async function startSite({ name: cluster, workspace, seed }) {
    const kubeconfig = await controlPlaneFor(workspace);
    const api = new KubeApi({ kubeconfig });
    workspace.defer(() => api.close());
    workspace.folder.write(keyFiles.root, readFileSync(hub.folder.path(keyFiles.root)));
    const own = { ...nats, clusterCredentials: workspace.folder.write("cluster.nk", seed) };
    await startClusterAgent(workspace, {
      api,
      kubeconfig,
      cluster,
      nats: own,
      intervals: quickResync,
      onRegistering: () => undefined,
    });
    await addNamespaceTo(api, "tools");
    return {
      api,
      processes: workspace.processes,
      admits: async (object) => (await denialIn(api, object)) === undefined,
      create: (object) => api.apply(resourceOf(object), object),
    };
  }
  const started = await Promise.allSettled(sites.map(startSite));
  const failure = started.find(({ status }) => status === "rejected");
  if (failure) await stop().then(() => Promise.reject(failure.reason));
  const [staging, prod] = started.map(({ value }) => value);
  return { hub, staging, prod, stop, run: (...args: string[]) => hallpass([...args, "--dir", hub.folder.root]) };
}
