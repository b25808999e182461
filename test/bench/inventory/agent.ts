import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { constants, copyFileSync, openSync, readdirSync, readFileSync, statSync, utimesSync, writeSync } from "node:fs";
import { systemClock } from "../../../clients/control/clock.ts";
import { nodeAgentLaunch } from "../../../infra/local/services/node-agent.ts";
import { OwnCgroup } from "../../../infra/processes/cgroups.ts";
import { findProgram } from "../../../infra/programs/programs.ts";
import { MiB } from "../../../schemas/limits.ts";
import { startCluster } from "../../support/cluster.ts";
import { buildGoProgram, realBinaries } from "../../support/go.ts";
import { addNode, logLines, runPod } from "../../support/nodes.ts";
import { pod } from "../../support/objects.ts";
import { judge, memoryOf, printRow } from "../figures.ts";

const [podCount, inEachPod] = [100, 20];

/** The agent holds their functions, half a million of them. */
const realPrograms = ["etcd", "helm", "minio", ...realBinaries.damaged] as const;

/** Two of its passes, at the default interval. */
const idleMs = 122_000;

/** The real agent, against the real gateway, on a node with 2,000 processes in a cgroup of the benchmark's own. */
export async function benchAgent() {
  const cluster = await startCluster({ gateway: {} });
  const { workspace } = cluster.stack;
  const [cgroup, children] = [new OwnCgroup(), []];
  try {
    const token = await addNode(cluster.api, "bench");
    const program = await buildGoProgram(workspace.folder.path("go"), "example.com/bench");
    const copies = [];
    for (let at = 0; at < podCount; at++) {
      const ids = await runPod(
        cluster.api,
        pod({ hostPID: false, nodeName: "bench", metadata: { name: `pod-${at}`, namespace: "default" } }),
      );
      copies.push(workspace.folder.path(`program-${at}`));
      copyFileSync(program, copies[at]);
      // With a modification time in the future, every read moves the access time.
      utimesSync(copies[at], 1, Date.now() / 1000 + 3600);
      const { command, args } = cgroup.enter(ids.cgroup, { command: copies[at], args: [] });
      for (let count = 0; count < inEachPod; count++)
        children.push(spawn(command, args, { stdio: "ignore", env: { GOMAXPROCS: "1" } }));
    }
    const real = await runPod(
      cluster.api,
      pod({ hostPID: false, nodeName: "bench", metadata: { name: "real", namespace: "default" } }),
    );
    const stuck = fullPipe(workspace.folder.path("pipe"));
    for (const name of realPrograms) {
      const program = await findProgram(name, { progress: console.error });
      const { command, args } = cgroup.enter(real.cgroup, { command: program, args: ["--help"] });
      children.push(spawn(command, args, { stdio: ["ignore", stuck, stuck], env: { MINIO_UPDATE: "off" } }));
    }
    await systemClock.sleep(5000);

    const launch = nodeAgentLaunch(workspace, "node", {
      gateway: cluster.stack.cluster.admission.gateway,
      token,
      cgroup,
    });
    const env = { ...launch.env, HALLPASS_LOG_LEVEL: "debug", NODE_EXTRA_CA_CERTS: undefined };
    workspace.processes.start("floor", {
      command: process.execPath,
      args: ["-e", "setInterval(() => {}, 60000)"],
      env,
    });
    workspace.processes.start("agent", { ...launch, env });
    const passes = () =>
      logLines(workspace.processes.logOf("agent")).filter(({ scanned }) => scanned === children.length);
    await workspace.processes.waitUntil("agent", async () => passes().length > 0);
    await systemClock.sleep(3000);

    const idleSince = Date.now();
    const pids = [workspace.processes.pids.agent, workspace.processes.pids.floor];
    const [before, first] = [pids.map(cpuMs), passes().length];
    await systemClock.sleep(idleMs);
    const [cpu, memory] = [
      pids.map((pid, at) => (100 * (cpuMs(pid) - before[at])) / idleMs),
      pids.map((pid) => memoryOf(pid)),
    ];
    const [repeats, opened] = [passes().length - first, passes().at(-1).opened - passes()[0].opened];
    const read = copies.filter((copy) => statSync(copy).atimeMs > idleSince).length;

    printRow(`Idle for ${idleMs / 1000} s, beside ${children.length} processes`, "MB", "% of core");
    printRow("Node agent", memory[0].toFixed(0), cpu[0].toFixed(2));
    printRow("Floor: Node with a timer", memory[1].toFixed(0), cpu[1].toFixed(2));
    printRow("Ratio", (memory[0] / memory[1]).toFixed(1));
    console.log(
      `${repeats} repeat passes opened ${opened} files by the agent's count, and read ${read} by their access times.`,
    );
    judge("a repeat pass opens no binary", repeats > 0 && opened + read === 0);
    judge("at most 80 MB and 0.5% of a core", memory[0] <= 80 && cpu[0] <= 0.5);
  } finally {
    await Promise.all(children.map((child) => child.kill("SIGKILL") && once(child, "exit")));
    await cluster.stop();
    cgroup.remove();
  }
}

/** A program that prints its help here waits for ever, and does nothing else. */
function fullPipe(path: string) {
  execFileSync("mkfifo", [path]);
  writeSync(openSync(path, constants.O_RDWR | constants.O_NONBLOCK), Buffer.alloc(4 * MiB));
  return openSync(path, "w");
}

/** Of all its threads. */
function cpuMs(pid: number) {
  const tasks = readdirSync(`/proc/${pid}/task`);
  return tasks.reduce(
    (total, task) => total + Number.parseInt(readFileSync(`/proc/${pid}/task/${task}/schedstat`, "utf8"), 10) / 1e6,
    0,
  );
}
