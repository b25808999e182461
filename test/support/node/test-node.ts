import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { startControlPlane } from "../../../infra/local/kubernetes/control-plane.ts";
import { planMachines } from "../../../infra/local/kubernetes/machines.ts";
import { freePort } from "../../../infra/processes/ports.ts";
import { installedProgram, type Program } from "../../../infra/programs/programs.ts";
import { kubectlFor } from "../cluster.ts";
import { outputOf } from "../command.ts";
import { imageBuilder, imagePrograms } from "../images.ts";
import { cluster } from "../needs.ts";
import { documentsIn, yaml } from "../objects.ts";
import { makeDisk } from "./disk.ts";
import { guestLaunch } from "./guest.ts";
import { addresses, openNetwork } from "./network.ts";

export const nodeNeeds: (Program | "root")[] = [
  ...cluster,
  ...imagePrograms,
  "root",
  "ip",
  "qemu",
  "vmlinuz",
  "kube-scheduler",
  "kubelet",
  "containerd",
  "runc",
  "host-local",
];

export const nodeName = "test-node";

/** The node is not ready until this is in /etc/cni/net.d. There is no kube-proxy, and no DNS. */
export const cniConfig = JSON.stringify({
  cniVersion: "0.4.0",
  name: "pods",
  plugins: [{ type: "ptp", ipam: { type: "host-local", subnet: addresses.pods, routes: [{ dst: "0.0.0.0/0" }] } }],
});

const controllers = [
  "deployment",
  "replicaset",
  "daemonset",
  "endpoint",
  "endpointslice",
  "nodelifecycle",
  "root-ca-cert-publisher",
];

/** Builds an image, and returns its archive. */
export type ImageRecipe = (builder: ReturnType<typeof imageBuilder>) => Promise<string>;

/** A cluster whose one node is a QEMU guest. It has the busybox image, and those of the recipes. */
export async function startTestNode(workspace, recipes: ImageRecipe[] = []) {
  const { folder, processes } = workspace;
  const network = await openNetwork(workspace);
  const [port, token] = [await freePort(), randomUUID()];
  await network.expose(port);
  const access = { address: addresses.host, port, tokens: { [nodeName]: token } };
  const machines = await planMachines(workspace);
  const [kubeconfig, archives] = await Promise.all([
    startControlPlane(network.workspace, controllers, access, machines),
    buildImages(folder.path("node/images"), [(builder) => builder.busybox(), ...recipes]),
  ]);
  network.workspace.processes.start("scheduler", {
    command: installedProgram("kube-scheduler"),
    args: [`--kubeconfig=${kubeconfig}`, "--leader-elect=false", "--secure-port=0"],
  });

  const kubectl = kubectlFor(kubeconfig);
  const stopped = new Promise((_, reject) => {
    processes.onExit = (_, message) => reject(new Error(message));
  });
  const disk = await makeDisk(workspace, archives, kubeconfigWith(kubeconfig, port, token));
  network.workspace.processes.start("guest", guestLaunch(nodeName, disk));
  const registering = kubectl(["wait", "--for=create", `node/${nodeName}`, "--timeout=300s"]);
  const { status, stderr } = await Promise.race([registering, stopped]);
  if (status !== 0) {
    const printed = readFileSync(processes.logOf("guest"), "utf8").slice(-8000);
    throw new Error(`The node did not register: ${stderr}The guest's console ends:\n${printed}`);
  }

  return {
    kubeconfig,
    kubectl,
    machines,
    apiServer: { host: addresses.host, port },
    network,
    /** Runs a script as root in the guest, and returns all that it prints. */
    shell: (script: string) =>
      outputOf(
        network.run(installedProgram("busybox"), ["nc", addresses.node, "23"], {
          input: `exec 2>&1\n${script}\nexit\n`,
          signal: AbortSignal.timeout(300_000),
        }),
      ),
  };
}

/** Each has a store of its own, since buildah locks one while it works. */
function buildImages(dir: string, recipes: ImageRecipe[]) {
  return Promise.all(recipes.map((recipe, at) => recipe(imageBuilder(`${dir}/${at}`))));
}

/** Another user's kubeconfig, for use in the guest or beside it. */
export function kubeconfigWith(administrators: string, port: number, token: string) {
  const [config] = documentsIn(readFileSync(administrators));
  config.clusters[0].cluster.server = `https://${addresses.host}:${port}`;
  config.users[0].user = { token };
  return yaml(config);
}
