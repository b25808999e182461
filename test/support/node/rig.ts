import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { afterAll, beforeAll, beforeEach } from "vitest";
import { KubeApi } from "../../../clients/kubernetes/api.ts";
import { commandFile } from "../../../infra/programs/package-root.ts";
import { installedProgram } from "../../../infra/programs/programs.ts";
import { documentKinds } from "../../../schemas/documents/document-kinds.ts";
import { addNamespaceTo } from "../cluster.ts";
import { outputOf } from "../command.ts";
import { chart, helmFor, initFleet } from "../helm.ts";
import { documentsIn, yaml } from "../objects.ts";
import { writeFile } from "../scratch.ts";
import { testWorkspace } from "../workspace.ts";
import { addresses } from "./network.ts";
import { type ImageRecipe, nodeNeeds, startTestNode } from "./test-node.ts";

export const rigNeeds: typeof nodeNeeds = [...nodeNeeds, "helm", "node-24", "go"];

/** For an `expect.poll` that waits on the guest. It ends before the test does, so that a failure shows the last value. */
export const patiently = { timeout: 420_000, interval: 1000 };

/** Where the chart is installed. */
export const namespace = "hallpass";

export type Rig = ReturnType<typeof nodeRig>;

/**
 * One guest for a whole suite, and a fleet of one cluster, `prod`, whose NATS and worker run beside it.
 * Call it in the suite's body. `node`, `api` and `fleet` are there once its tests run.
 */
export function nodeRig() {
  const workspace = testWorkspace();
  const { folder } = workspace;
  const recipes: ImageRecipe[] = [(builder) => builder.hallpass()];
  const fleetFolder = folder.path("fleet");

  const rig = {
    workspace,
    fleetFolder,
    node: undefined as Awaited<ReturnType<typeof startTestNode>>,
    api: undefined as KubeApi,
    /** Helm's options for the fleet's files. */
    fleet: undefined as Awaited<ReturnType<typeof initFleet>>,

    /** Puts an image on the node. Call it outside any test, since images are made before the guest boots. */
    addImage: (recipe: ImageRecipe) => void recipes.push(recipe),

    // Each of these returns the command's output, and throws if it fails.
    kubectl: (...args: string[]) => outputOf(rig.node.kubectl(args)),
    create: (...objects: object[]) => outputOf(rig.node.kubectl(["create", "-f", "-"], yaml(...objects))),
    helm: (...args: string[]) =>
      outputOf(helmFor(folder.path("helm"), rig.node.kubeconfig)(...args, `--namespace=${namespace}`)),
    upgrade: (...args: string[]) => rig.helm("upgrade", "hallpass", chart, "--reset-then-reuse-values", ...args),
    hallpass: (...args: string[]) =>
      outputOf(rig.node.network.run(process.execPath, [commandFile, ...args], { cwd: fleetFolder })),

    /** What `kubectl get` finds. */
    get: async (...args: string[]) => JSON.parse(await rig.kubectl("get", "--output=json", ...args)),
  };

  async function startFleet() {
    rig.fleet = await initFleet(fleetFolder, `tls://${addresses.host}:4222`);
    const config = `${fleetFolder}/hallpass.yaml`;
    const [settings] = documentsIn(readFileSync(config));
    writeFile(
      config,
      yaml({
        ...settings,
        reconcileEvery: "10s",
        sources: settings.sources.map((it) => ({ ...it, kinds: documentKinds })),
      }),
    );
    const [{ processes }, cwd] = [rig.node.network.workspace, fleetFolder];
    processes.start("nats", { command: installedProgram("nats-server"), args: ["-c", "nats/server.conf"], cwd });
    processes.start("worker", { command: process.execPath, args: [commandFile, "worker"], cwd });
  }

  beforeAll(async () => {
    rig.node = await startTestNode(workspace, recipes);
    rig.api = new KubeApi({ kubeconfig: rig.node.kubeconfig });
    workspace.defer(() => rig.api.close());
    await addNamespaceTo(rig.api, "tools");
    await startFleet();
  });
  let failed: string | undefined;
  beforeEach(({ task, skip, onTestFailed }) => {
    // Each test builds on the ones before. After a failure the rest would wait out their limits, and bury its cause.
    skip(failed !== undefined, `"${failed}" failed`);
    onTestFailed(() => {
      failed = task.name;
      return explainFailure(rig);
    });
  });
  afterAll(() => workspace.close());
  return rig;
}

async function explainFailure({ node, workspace }) {
  const logs = dirname(workspace.processes.logOf("guest"));
  for (const name of readdirSync(logs)) {
    const lines = readFileSync(join(logs, name), "utf8").trimEnd().split("\n").slice(-10);
    console.error([`==> ${name} <==`, ...lines.map((line) => line.slice(0, 400))].join("\n"));
  }
  console.error((await node.kubectl(["get", "events", "--all-namespaces"])).stdout);
  console.error(await node.shell("top -bn1 | head -n 12; tail -n 30 /var/log/pods/*/*/*.log"));
}
