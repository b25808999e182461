import { resolve } from "node:path";
import { systemClock } from "../../clients/control/clock.ts";
import { KubeApi } from "../../clients/kubernetes/api.ts";
import { shellWord } from "../../rules/text/shell.ts";
import { HallpassError, messageOf } from "../../schemas/errors.ts";
import type { StackFile } from "../../schemas/stack.ts";
import { waitForCatalog } from "./catalog-client.ts";
import { OwnCgroup } from "./cgroups.ts";
import { type AgentPlan, type LocalAdmission, startClusterAgent } from "./cluster-agent.ts";
import { findControlPlane, startControlPlane } from "./control-plane.ts";
import { removeWebhooks } from "./installation.ts";
import type { MachinePlan } from "./machines.ts";
import { planMachines } from "./machines.ts";
import { type LocalNats, startNats } from "./nats-server.ts";
import { startDemoNode } from "./node-agent.ts";
import { startPage } from "./page.ts";
import { type PipelineSettings, startPipeline } from "./pipeline.ts";
import { Processes } from "./processes.ts";
import type { Site } from "./site.ts";
import { StateFolder } from "./state-folder.ts";

export interface StackOptions
  extends Pick<AgentPlan, "advertise" | "enforcement" | "admission" | "gateway" | "removalGrace" | "intervals"> {
  dir: string;
  /** Someone's own cluster, in place of a local API server. */
  kubeconfig?: string;
  /** Adds a gateway and a demo node, where the machine allows it. */
  node?: boolean;
  /** With `certificate`, the local API server signs machines' certificates and asks the authorizer about them. */
  nodeIdentity?: "token" | "certificate";
  /** Adds `hallpass ui`. */
  page?: boolean;
  /** More controllers for the local controller-manager to run. */
  controllers?: string[];
  /** Supplies the local control plane, in place of a new one, and returns its kubeconfig. */
  controlPlane?(site: Site, controllers?: string[]): Promise<string>;
  /** Changes to the pipeline's configuration, which may depend on servers that notify NATS. */
  pipeline?(site: Site, nats: LocalNats): Promise<Partial<PipelineSettings>>;
  progress(message: string): void;
  signal: AbortSignal;
}

export interface LocalCluster {
  kubeconfig: string;
  /** Whether it is the user's own, where nothing is enforced. */
  isBorrowed: boolean;
  admission: LocalAdmission;
}

type CleanUp = () => Promise<void> | void;

/** All of Hallpass on one machine: NATS, a worker, an API server and the cluster agent. */
export class LocalStack {
  readonly site: Site;
  readonly nats: LocalNats;
  /** Absent where no API server could be had. The pipeline still runs. */
  readonly cluster: LocalCluster | undefined;
  pageUrl: string | undefined;
  readonly #cleanUps: CleanUp[];

  private constructor(site: Site, nats: LocalNats, cluster: LocalCluster | undefined, cleanUps: CleanUp[]) {
    this.site = site;
    this.nats = nats;
    this.cluster = cluster;
    this.#cleanUps = cleanUps;
  }

  /** Returns when all is ready, or throws with nothing left running. */
  static async start(options: StackOptions): Promise<LocalStack> {
    const cleanUps: CleanUp[] = [];
    try {
      const site = openSite(options, cleanUps);
      const nats = await startNats(site);
      startPipeline(site, nats, await options.pipeline?.(site, nats));
      const cluster = await startCluster(site, nats, options, cleanUps);
      await waitForCatalog(site, nats);

      const stack = new LocalStack(site, nats, cluster, cleanUps);
      stack.pageUrl = options.page ? await startPage(site) : undefined;
      site.folder.write("stack.json", `${JSON.stringify(stack.description, null, 2)}\n`);
      // The rest stays up, so that people can see how Hallpass behaves with a part missing.
      site.processes.onExit = (_, message) => site.progress(`warning: ${message}`);
      return stack;
    } catch (error) {
      await unwind(cleanUps);
      throw error;
    }
  }

  get description(): StackFile {
    return {
      version: 1,
      kubeconfig: this.cluster?.kubeconfig ?? null,
      bucket: this.site.folder.path("bucket"),
      admissionUrl: this.cluster?.admission.url ?? null,
      admissionCa: this.cluster?.admission.ca ?? null,
      metricsUrl: this.cluster?.admission.metricsUrl ?? null,
      gatewayUrl: this.cluster?.admission.gateway?.url ?? null,
      gatewayCa: this.cluster?.admission.gateway?.ca ?? null,
      uiUrl: this.pageUrl ?? null,
      natsUrl: this.nats.url,
      natsCredentials: this.nats.pipelineCredentials,
      pids: this.site.processes.pids,
    };
  }

  async untilAborted(): Promise<void> {
    while (!this.site.signal.aborted) await systemClock.sleep(3_600_000, this.site.signal);
  }

  async stop(): Promise<void> {
    this.site.progress("Stopping…");
    await unwind(this.#cleanUps);
  }
}

export function openSite(
  { dir, progress, signal }: Pick<StackOptions, "dir" | "progress" | "signal">,
  cleanUps: CleanUp[],
): Site {
  const folder = new StateFolder(dir);
  cleanUps.push(() => folder.release());
  const processes = new Processes(folder.path("logs"));
  cleanUps.push(() => processes.stopAll());
  folder.remove("stack.json");
  cleanUps.push(() => folder.remove("stack.json"));
  return { folder, processes, progress, signal };
}

export async function unwind(cleanUps: CleanUp[]): Promise<void> {
  for (const cleanUp of cleanUps.splice(0).reverse()) await cleanUp();
}

async function startCluster(
  site: Site,
  nats: LocalNats,
  options: StackOptions,
  cleanUps: CleanUp[],
): Promise<LocalCluster | undefined> {
  const isBorrowed = options.kubeconfig !== undefined;
  const machines = options.nodeIdentity === "certificate" ? await planMachines(site) : undefined;
  const kubeconfig =
    options.kubeconfig === undefined ? await ownApiServer(site, options, machines) : resolve(options.kubeconfig);
  if (kubeconfig === undefined) return undefined;

  const api = new KubeApi({ kubeconfig });
  cleanUps.push(() => api.close());
  if (isBorrowed)
    site.progress(`Using the context ${api.context} (${api.server}), in warn mode: no workload is refused.`);

  const cgroup = options.node ? ownCgroup(site, cleanUps) : undefined;
  const admission = await startClusterAgent(site, {
    ...options,
    gateway: options.gateway ?? ((cgroup ?? machines) && {}),
    machines,
    api,
    kubeconfig,
    nats,
    enforcement: isBorrowed ? { mode: "warn" } : options.enforcement,
    onRegistering() {
      if (isBorrowed) cleanUps.push(() => leaveCluster(api, kubeconfig, site));
    },
  });
  if (cgroup && admission.gateway) await startDemoNode(site, api, admission.gateway, cgroup, machines !== undefined);
  return { kubeconfig, isBorrowed, admission };
}

function ownCgroup({ processes, progress }: Site, cleanUps: CleanUp[]): OwnCgroup | undefined {
  try {
    const cgroup = new OwnCgroup();
    cleanUps.push(async () => {
      for (const name of ["nodeAgent", "demoChores", "demoPod"]) await processes.stop(name);
      cgroup.remove();
    });
    return cgroup;
  } catch (error) {
    progress(`warning: going on without a node agent. ${messageOf(error)}`);
    return undefined;
  }
}

async function ownApiServer(
  site: Site,
  { controllers, controlPlane }: StackOptions,
  machines?: MachinePlan,
): Promise<string | undefined> {
  if (controlPlane) return controlPlane(site, controllers);
  const programs = await findControlPlane(site).catch((error: unknown) => {
    if (!(error instanceof HallpassError)) throw error;
    site.progress(
      `warning: going on without a Kubernetes API server. ${error.message}\n  Or use your own: --kubeconfig FILE`,
    );
    return undefined;
  });
  return programs && startControlPlane(site, programs, controllers, undefined, machines);
}

async function leaveCluster(api: KubeApi, kubeconfig: string, { progress }: Site): Promise<void> {
  const kubectl = `kubectl --kubeconfig ${shellWord(kubeconfig)}`;
  try {
    await removeWebhooks(api);
    progress(
      `Removed the webhooks from ${api.context}. To remove the rest:\n` +
        `  ${kubectl} delete crd,clusterrole,clusterrolebinding,namespace -l app.kubernetes.io/managed-by=hallpass`,
    );
  } catch (error) {
    progress(
      `warning: could not remove the webhooks: ${messageOf(error)}\n  Run: ${kubectl} delete validatingwebhookconfiguration hallpass`,
    );
  }
}
