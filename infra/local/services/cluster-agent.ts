import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { get } from "node:http";
import { isIP, isIPv6 } from "node:net";
import type * as z from "zod";
import { reviewPath } from "../../../agents/cluster/install/webhooks.ts";
import { bundleOf, certificateSecret, certificatesIn } from "../../../agents/cluster/serving/own.ts";
import { leasesIn } from "../../../agents/cluster/state/replica-lease.ts";
import type { KubeApi } from "../../../clients/kubernetes/api.ts";
import { resources } from "../../../clients/kubernetes/resources.ts";
import { sha256 } from "../../../rules/catalog/keys.ts";
import { writeDocuments } from "../../../rules/documents/write.ts";
import { agentUser, clusterAgentConfig } from "../../../schemas/config/agent-config.ts";
import { codeOf, HallpassError } from "../../../schemas/errors.ts";
import { gatewayObjects, leaderLeases } from "../../../schemas/records/cluster-state.ts";
import { keyFiles } from "../../operator/layout.ts";
import { freePort, loopback } from "../../processes/ports.ts";
import { enableWebhooks, installResources, proveReachable } from "../kubernetes/installation.ts";
import { localMachines, type MachinePlan } from "../kubernetes/machines.ts";
import { generatedNotice, hallpassLaunch, localCluster, type Workspace } from "../workspace/workspace.ts";
import type { LocalNats } from "./nats-server.ts";
import { reportKeyFile } from "./pipeline.ts";

type AgentSettings = z.input<typeof clusterAgentConfig>;

export interface AgentPlan {
  api: KubeApi;
  kubeconfig: string;
  nats: LocalNats;
  /** Without it, the local stack's own. */
  cluster?: string;
  /** This machine, as the API server reaches it. */
  advertise?: string;
  enforcement?: AgentSettings["enforcement"];
  admission?: AgentSettings["admission"];
  /** Without it, there is no gateway. */
  gateway?: AgentSettings["gateway"];
  machines?: MachinePlan;
  removalGrace?: string;
  intervals?: AgentSettings["intervals"];
  /** Called just before the first webhook is registered. */
  onRegistering(): void;
}

export interface LocalAdmission {
  url: string;
  /** The file of its certificate. */
  ca: string;
  metricsUrl: string;
  gateway: LocalGateway | undefined;
}

export interface LocalGateway {
  url: string;
  /** The file of its certificate. */
  ca: string;
}

/** Installs Hallpass in a cluster, with the agent running here under its own least-privilege account. */
export async function startClusterAgent(workspace: Workspace, plan: AgentPlan): Promise<LocalAdmission> {
  const { folder, processes, progress, signal } = workspace;
  const { api, advertise = loopback } = plan;
  progress("Starting the cluster agent…");

  // A name, such as host.docker.internal, is taken to be forwarded to loopback.
  const host = isIP(advertise) ? advertise : loopback;
  const port = await freePort(host).catch((cause: unknown) => {
    if (codeOf(cause) !== "EADDRNOTAVAIL") throw cause;
    throw new HallpassError("usage", `--advertise: ${advertise} is not an address of this machine.`, { cause });
  });
  const [url, metricsPort] = [
    `https://${isIPv6(advertise) ? `[${advertise}]` : advertise}:${port}${reviewPath}`,
    await freePort(),
  ];
  const gatewayPort = await freePort();
  const gatewayUrl = `https://${loopback}:${gatewayPort}`;
  const machines = plan.machines && { ...localMachines, clientCa: plan.machines.clientCa };
  const settings: AgentSettings = {
    version: 1,
    cluster: plan.cluster ?? localCluster,
    rootKey: keyFiles.root,
    nats: { url: plan.nats.url, credentials: plan.nats.clusterCredentials },
    reportKey: reportKeyFile(folder),
    enforcement: plan.enforcement,
    intervals: plan.intervals,
    admission: { host, port, url, replica: "local", drain: 0, ...plan.admission },
    gateway: plan.gateway && { host: loopback, port: gatewayPort, url: gatewayUrl, machines, ...plan.gateway },
    authorizer: plan.machines?.authorizer,
    metrics: { host: loopback, port: metricsPort },
    sync: { removalGrace: plan.removalGrace },
  };
  const config = clusterAgentConfig.parse(settings);
  settings.kubernetes = { kubeconfig: plan.kubeconfig, context: api.context, as: agentUser(config) };
  await installResources(api, config, sha256(await readFile(folder.path(keyFiles.root))).slice(0, 32));

  // This stack's agent is the only one, so there is no need to wait out the term of one that was killed.
  for (const lease of Object.values(leaderLeases)) await api.delete(leasesIn(config.namespace), lease);

  const file = folder.write("agent.yaml", generatedNotice + writeDocuments([settings]));
  processes.start("clusterAgent", hallpassLaunch("agent", "cluster", "--config", file));
  await processes.waitUntil("clusterAgent", () => isReady(metricsPort), signal);

  const bundleIn = async (secret: string) =>
    bundleOf(certificatesIn(await api.get({ ...resources.secrets, namespace: config.namespace }, secret)));
  const bundle = await bundleIn(certificateSecret);
  plan.onRegistering();
  await proveReachable(api, config, { url, caBundle: Buffer.from(bundle).toString("base64") }, signal);
  await enableWebhooks(api, config, signal);
  progress(`The API server reaches admission at ${url}.`);
  return {
    url,
    ca: folder.write("tls/admission.crt", bundle),
    metricsUrl: `http://${loopback}:${metricsPort}/metrics`,
    gateway: plan.gateway && {
      url: gatewayUrl,
      ca: folder.write("tls/gateway.crt", await bundleIn(gatewayObjects.secret)),
    },
  };
}

export async function isReady(metricsPort: number): Promise<boolean> {
  const [response] = await once(get({ host: loopback, port: metricsPort, path: "/readyz", agent: false }), "response");
  return response.resume().statusCode === 200;
}
