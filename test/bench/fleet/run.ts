import { cpSync, readFileSync } from "node:fs";
import { onlyClusters, readFleetConfig, withFleet } from "../../../cli/fleet/connect.ts";
import { readInventory } from "../../../cli/fleet/inventory.ts";
import { systemClock } from "../../../clients/control/clock.ts";
import { KubeApi } from "../../../clients/kubernetes/api.ts";
import { reportKeyOf } from "../../../infra/keys/generate.ts";
import { startControlPlane } from "../../../infra/local/kubernetes/control-plane.ts";
import { isReady, startClusterAgent } from "../../../infra/local/services/cluster-agent.ts";
import { startNats } from "../../../infra/local/services/nats-server.ts";
import { reportKeyFile, startPipeline } from "../../../infra/local/services/pipeline.ts";
import { localCluster } from "../../../infra/local/workspace/workspace.ts";
import { commandFile } from "../../../infra/programs/package-root.ts";
import { addNamespaceTo, denialIn } from "../../support/cluster.ts";
import { hallpass } from "../../support/command.ts";
import { pipelineTarget, startMinio } from "../../support/minio.ts";
import { nodeAccount } from "../../support/nodes.ts";
import { allowlist, documentsIn, pod, yaml } from "../../support/objects.ts";
import { testWorkspace } from "../../support/workspace.ts";
import { judge, memoryOf, percentile, printRow } from "../figures.ts";
import { SimulatedClusters } from "./clusters.ts";
import { joinWithinMs, makeNodes, runNodes } from "./nodes.ts";
import { previewed } from "./preview.ts";
import { firstWave, rollouts, staged } from "./rollouts.ts";

const [clusterCount, nodeCount] = [1000, Number(process.env.HALLPASS_NODES ?? 5000)];
/** With 0 there is no soak. */
const soakMinutes = Number(process.env.HALLPASS_SOAK_MINUTES ?? 10);

export async function run() {
  const workspace = { ...testWorkspace(), progress: console.error };
  try {
    const clusters = new SimulatedClusters(workspace, clusterCount);
    const nats = await startNats(workspace, clusters.users);
    const minio = await startMinio(workspace, pipelineTarget(nats));
    const bucket = await minio.createBucket("allowlists", "PIPELINE");
    const stagedBucket = await minio.createBucket(staged, "PIPELINE");
    const local = { name: localCluster, reportKey: reportKeyOf(readFileSync(reportKeyFile(workspace.folder), "utf8")) };
    startPipeline(workspace, nats, {
      sources: [
        { name: "minio", url: "s3://allowlists", endpoint: minio.endpoint, default: true },
        { name: staged, url: `s3://${staged}`, endpoint: minio.endpoint, waves: [{ groups: firstWave }] },
      ],
      groups: [{ name: firstWave[0] }],
      clusters: [
        local,
        ...clusters.users.map(({ name, nkey, reportKey }, at) => ({
          name,
          natsUser: nkey,
          reportKey,
          group: at % 10 === 0 ? firstWave[0] : undefined,
        })),
      ],
      alwaysInstall: "*",
      reconcileEvery: "1m",
    });
    const uploadMs = await fanOut(workspace, clusters, nats, bucket);
    await rollouts(workspace, clusters, stagedBucket, uploadMs);
    await previews(workspace, clusters, nats, bucket);
    if (soakMinutes > 0) await soak(workspace, clusters, nats, bucket);
  } finally {
    if (process.env.HALLPASS_LOGS)
      cpSync(workspace.folder.path("logs"), process.env.HALLPASS_LOGS, { recursive: true });
    await workspace.close();
  }
}

/** Returns the median for all the clusters. */
async function fanOut(workspace, clusters: SimulatedClusters, nats, bucket) {
  const [pipeline, results] = [await workspace.connect(nats.url, nats.pipelineCredentials), []];
  await workspace.processes.waitUntil("worker", async () =>
    readFileSync(workspace.processes.logOf("worker"), "utf8").includes("has started"),
  );
  printRow("From a put to every cluster, ms", "median", "worst", "floor", "ratio");
  for (const count of [clusterCount / 10, clusterCount]) {
    await clusters.growTo(count, nats.url);
    await clusters.timeUpload(bucket);
    const [real, floor] = [[], []];
    for (let round = 0; round < 20; round++, await systemClock.sleep(300)) {
      real.push(await clusters.timeUpload(bucket));
      floor.push(await clusters.timeBroadcast(pipeline));
    }
    const [median, worst, min] = [percentile(real, 50), percentile(real, 100), percentile(floor, 50)];
    printRow(`${count} clusters`, ...[median, worst, min].map((ms) => ms.toFixed(0)), (median / min).toFixed(1));
    results.push({ median, worst });
  }
  const [few, many] = results;
  judge("every upload within 3 s", many.worst <= 3000);
  judge(
    `at most 12 times the time for 100 (it is ${(many.median / few.median).toFixed(1)})`,
    many.median <= 12 * few.median,
  );
  return many.median;
}

/** The built command, from its start to its exit. The clusters all answer on this process's one core. */
async function previews(workspace, clusters: SimulatedClusters, nats, bucket) {
  const pipeline = await workspace.connect(nats.url, nats.pipelineCredentials);
  await clusters.upload(bucket, "workloads", previewed.installed);
  const file = workspace.folder.write("narrower.yaml", previewed.narrower);
  const names = clusters.users.flatMap(({ name }) => ["--cluster-name", name]);
  const command = ["check", "--fleet", "--dir", workspace.folder.root, "--allowlist", file, "-o", "json", ...names];
  const ask = () => hallpass([...command, "--timeout", "60s"]);
  // A real cluster compiles its files as it installs them, and these only when they are first asked.
  const unanswered = (await ask()).json().clusters.find(({ outcome }) => outcome === "unknown");
  if (unanswered) throw new Error(`${unanswered.name} gave no preview: ${unanswered.reason}`);
  const [real, floor] = [[], []];
  let areRight = true;
  for (let round = 0; round < 5; round++, await systemClock.sleep(300)) {
    const start = performance.now();
    const result = await ask();
    real.push(performance.now() - start);
    areRight &&= result.json().clusters.filter(({ refusedCount }) => refusedCount === 1).length === clusterCount;
    floor.push(await clusters.timeBroadcast(pipeline));
  }
  const [median, worst, min] = [percentile(real, 50), percentile(real, 100), percentile(floor, 50)];
  printRow("check --fleet, ms", "median", "worst", "floor", "ratio");
  printRow(`${clusterCount} clusters`, ...[median, worst, min].map((ms) => ms.toFixed(0)), (median / min).toFixed(1));
  judge("every cluster names the workload that would be refused", areRight);
  judge("every preview within 5 s", worst <= 5000);
}

/** One real cluster's gateway serves the nodes, while uploads go on to all the clusters. */
async function soak(workspace, clusters: SimulatedClusters, nats, bucket) {
  const { processes, folder } = workspace;
  const kubeconfig = await startControlPlane(workspace);
  const api = new KubeApi({ kubeconfig });
  workspace.defer(() => api.close());
  const { gateway, metricsUrl } = await startClusterAgent(workspace, {
    api,
    kubeconfig,
    nats,
    gateway: {},
    onRegistering: () => undefined,
  });
  await addNamespaceTo(api, "tools");
  await addNamespaceTo(api, "hallpass", [nodeAccount.account]);
  await bucket.put("agent.yaml", yaml(allowlist()));
  await processes.waitUntil("clusterAgent", async () => !(await denialIn(api, pod())));
  workspace.progress(`Making ${nodeCount} nodes…`);
  const nodes = await makeNodes(api, nodeCount);

  // As in the chart, the gateway has a process to itself.
  await processes.stop("clusterAgent");
  const [settings] = documentsIn(readFileSync(folder.path("agent.yaml")));
  const withRoles = (config: string, ...roles: string[]) => ({
    command: process.execPath,
    args: [commandFile, "agent", "cluster", "--config", config, "--role", ...roles],
  });
  processes.start(
    "clusterAgent",
    withRoles(folder.write("others.yaml", yaml({ ...settings, metrics: undefined })), "admission", "sync"),
  );
  processes.start("gateway", withRoles(folder.path("agent.yaml"), "gateway"));
  await processes.waitUntil("gateway", () => isReady(Number(new URL(metricsUrl).port)));
  const idle = memoryOf(processes.pids.gateway);
  const tally = runNodes(nodes, gateway, workspace.signal);
  await systemClock.sleep(joinWithinMs);
  await processes.waitUntil("gateway", async () => tally.served.size === nodeCount);

  workspace.progress(`Soaking for ${soakMinutes} minutes…`);
  const [watched, uploads, failuresBefore] = [
    ["gateway", "worker", "clusterAgent", "nats"].map((name) => ({ name, samples: [] })),
    [],
    tally.failures,
  ];
  for (const end = performance.now() + soakMinutes * 60_000; performance.now() < end; await systemClock.sleep(10_000)) {
    if (end - performance.now() > 120_000) tally.served.clear();
    uploads.push(await clusters.timeUpload(bucket));
    for (const { name, samples } of watched) samples.push(memoryOf(processes.pids[name]));
  }
  printRow("Memory over the soak, MB: each third's median", "first", "second", "last", "peak");
  const growths = watched.map(({ name, samples }) => {
    const thirds = [0, 1, 2].map((at) =>
      percentile(samples.slice(Math.floor((at * samples.length) / 3), Math.ceil(((at + 1) * samples.length) / 3)), 50),
    );
    printRow(name, ...[...thirds, memoryOf(processes.pids[name], "VmHWM")].map((mb) => mb.toFixed(0)));
    return thirds[2] / thirds[0];
  });
  const peak = memoryOf(processes.pids.gateway, "VmHWM");
  const reported = await withFleet(
    onlyClusters(await readFleetConfig({ dir: folder.root }), [localCluster]),
    readInventory,
  );
  printRow("The gateway with no node asking, and the peak's ratio", idle.toFixed(0), (peak / idle).toFixed(1));
  printRow(
    "Passes, failed requests, nodes in the inventory",
    ...[tally.passes, tally.failures - failuresBefore, reported.nodes.length].map(String),
  );
  printRow(
    "Uploads during the soak, ms: median, worst",
    ...[50, 100].map((rank) => percentile(uploads, rank).toFixed(0)),
  );
  judge(
    "5,000 nodes served to the end, with no failure",
    Math.min(reported.nodes.length, tally.served.size) >= 5000 && tally.failures === failuresBefore,
  );
  judge("in at most 500 MB", peak <= 500);
  judge(
    "within a tenth from the first third to the last of 10 minutes",
    soakMinutes >= 10 && growths.every((it) => it <= 1.1),
  );
}
