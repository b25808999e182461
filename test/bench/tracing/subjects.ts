import { readFileSync } from "node:fs";
import { join } from "node:path";
import { systemClock } from "../../../clients/control/clock.ts";
import { runToEnd } from "../../../infra/processes/run.ts";
import { findProgram, libraryPathOf } from "../../../infra/programs/programs.ts";
import { outputOf } from "../../support/command.ts";
import { argsOf, policy, seek } from "../../support/tracing/objects.ts";

export const seeks = policy("seeks", {
  podSelector: { matchLabels: { name: "traced" } },
  kprobes: [{ call: "sys_lseek", args: argsOf("int", "int64", "int") }],
});

/** Starts bpftrace on the same call, for the same cgroup, writing JSON to a file. Its tracefs is in a mount namespace of its own. */
export async function startPeer(node, place: string) {
  const { processes, folder } = node.stack.workspace;
  const program = await findProgram("bpftrace", { progress: console.error });
  const script = `tracepoint:syscalls:sys_enter_lseek /cgroup == cgroupid("${join(node.cgroup.root, place)}")/
    { printf("%d %d %s %d %ld %d\\n", pid, tid, comm, args->fd, args->offset, args->whence); }`;
  const output = folder.write("bpftrace.json", "");
  const mounting = 'mount -t tracefs tracefs /sys/kernel/tracing && exec "$@"';
  processes.start("bpftrace", {
    command: "unshare",
    args: ["--mount", "sh", "-c", mounting, "sh", program, "-f", "json", "-o", output, "-e", script],
    // As much room as our ring has.
    env: { LD_LIBRARY_PATH: libraryPathOf(program), BPFTRACE_PERF_RB_PAGES: "1024" },
  });
  await processes.waitUntil("bpftrace", async () => {
    await node.act(place, seek());
    return readFileSync(output, "utf8").includes('"printf"');
  });
  const lines = async () => Number(await outputOf(runToEnd("grep", ["-c", '"printf"', output])));
  const before = await systemClock.sleep(500).then(lines);
  return {
    pid: processes.pids.bpftrace,
    written: async () => (await lines()) - before,
    stop: () => processes.stop("bpftrace"),
  };
}
