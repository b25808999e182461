import { spawn } from "node:child_process";
import { once } from "node:events";
import { readlinkSync } from "node:fs";
import { createServer } from "node:net";
import { loopback } from "../../../infra/processes/ports.ts";
import type { Launch } from "../../../infra/processes/processes.ts";
import { runToEnd } from "../../../infra/processes/run.ts";
import { installedProgram, libraryPathOf } from "../../../infra/programs/programs.ts";
import { outputOf } from "../command.ts";

/** From ranges kept for documentation. The namespace has no other interface, so nothing leaves it. */
export const addresses = { host: "192.0.2.1", node: "192.0.2.2", pods: "198.51.100.0/24" };
export const tap = "tap0";

/** A network namespace with the guest's tap device. It has no name, and so ends with its processes. */
export async function openNetwork(workspace) {
  const { processes } = workspace;
  processes.start("network", { command: "unshare", args: ["--net", "sleep", "infinity"] });
  const namespace = `/proc/${processes.pids.network}/ns/net`;
  await processes.waitUntil("network", async () => readlinkSync(namespace) !== readlinkSync("/proc/self/ns/net"));

  const enter = (launch: Launch): Launch => ({
    ...launch,
    command: "nsenter",
    args: [`--net=${namespace}`, launch.command, ...launch.args],
  });
  function run(command: string, args: string[], options = {}) {
    const inside = enter({ command, args });
    return runToEnd(inside.command, inside.args, options);
  }

  const ip = installedProgram("ip");
  const input = [
    "link set lo up",
    `tuntap add ${tap} mode tap`,
    `address add ${addresses.host}/24 dev ${tap}`,
    `link set ${tap} up`,
    `route add ${addresses.pods} via ${addresses.node}`,
  ].join("\n");
  await outputOf(run(ip, ["-batch", "-"], { input, env: { ...process.env, LD_LIBRARY_PATH: libraryPathOf(ip) } }));

  return {
    run,
    /** The site, but what it starts runs in the namespace. */
    workspace: {
      ...workspace,
      processes: {
        start: (name: string, launch: Launch) => processes.start(name, enter(launch)),
        waitUntil: processes.waitUntil.bind(processes),
      },
    },

    /** Joins a loopback port of this machine to the same one in the namespace. */
    async expose(port: number) {
      const { command, args } = enter({ command: installedProgram("busybox"), args: ["nc", loopback, `${port}`] });
      const server = createServer((socket) => {
        const relay = spawn(command, args, { stdio: ["pipe", "pipe", "ignore"] });
        relay.stdin.on("error", () => socket.destroy());
        socket.on("error", () => undefined).on("close", () => relay.kill());
        socket.pipe(relay.stdin);
        relay.stdout.pipe(socket);
      });
      await once(server.listen(port, loopback), "listening");
      workspace.defer(() => void server.close());
    },
  };
}
