import { dirname } from "node:path";
import { prepareTracing } from "../../infra/build/bpf.ts";
import { nodeAgentLaunch } from "../../infra/local/services/node-agent.ts";
import { OwnCgroup } from "../../infra/processes/cgroups.ts";
import { startCluster } from "./cluster.ts";
import { hallpass, outputOf } from "./command.ts";
import { addNode, logLines } from "./nodes.ts";
import { pod } from "./objects.ts";
import { onThisMachine } from "./tracing/driver.ts";

export const serial = "example.com/serial=all";

export function cdiSpec(
  containerEdits: object = { deviceCgroupRules: [{ type: "c", major: 188, minor: -1 }] },
  more = {},
) {
  return { cdiVersion: "1.2.0", kind: "example.com/serial", devices: [{ name: "all", containerEdits }], ...more };
}

/** A pod that needs an allowlist only for its device. */
export function podAsking(devices = serial, { metadata = {}, ...spec } = {}) {
  const annotations = { "hallpass.io/devices.main": devices };
  return pod({ hostPID: false, runtimeClassName: "hallpass", metadata: { annotations, ...metadata }, ...spec });
}

/** The local stack, a real node agent, and the real wrapper around a runtime that only prints its arguments. */
export async function startWrappedNode(options = {}, { runtime = "/bin/echo", grantTimeout = "5s" } = {}) {
  const cluster = await startCluster({ gateway: {}, ...options });
  const { workspace } = cluster.stack;
  const [{ folder, processes }, cgroup] = [workspace, new OwnCgroup()];
  const [token, socket] = [await addNode(cluster.api, "wrapped"), folder.path("run/agent.sock")];
  const wrapper = (
    await outputOf(
      hallpass(["cdi", "install-wrapper", folder.path("a folder"), "--runtime", runtime, "--socket", socket]),
    )
  ).trim();
  await cluster.sync("all", ["*"]);
  const runtimeClasses = { apiVersion: "node.k8s.io/v1", kind: "RuntimeClass", plural: "runtimeclasses" };
  await cluster.api.apply(runtimeClasses, { metadata: { name: "hallpass" }, handler: "hallpass" });

  let starts = 0;
  async function startAgent(may: object, changes = {}) {
    const settings = {
      may,
      wrapper: { socket, specFolders: [folder.path("etc"), folder.path("var")], grantTimeout },
      tracing: onThisMachine,
      ...changes,
    };
    await processes.stop("nodeAgent");
    const launch = nodeAgentLaunch(
      workspace,
      "node",
      { gateway: cluster.stack.cluster.admission.gateway, token, cgroup },
      settings,
    );
    processes.start("nodeAgent", { ...launch, env: may.tracePods && (await prepareTracing(workspace)) });
    starts++;
    await processes.waitUntil(
      "nodeAgent",
      async () => logLines(processes.logOf("nodeAgent")).filter((it) => it.socket).length === starts,
    );
  }

  /** Writes a bundle as containerd would, and returns the wrapper's arguments to create it. */
  function bundleFor(pod: string, annotations = {}, id = "c".repeat(64)) {
    const config = {
      annotations: { "io.kubernetes.cri.container-name": "main", ...annotations },
      process: { rlimits: [{ hard: "UNLIMITED" }] },
      linux: {
        cgroupsPath: `kubepods-besteffort-pod${pod.replaceAll("-", "_")}.slice:cri-containerd:${id}`,
        resources: { devices: [{ allow: false, access: "rwm" }] },
      },
    };
    const text = JSON.stringify(config).replace('"UNLIMITED"', "18446744073709551615");
    const [file, log] = [folder.write("bundle/config.json", text), folder.write("bundle/log.json", "")];
    return {
      text,
      file,
      log,
      args: ["--root", "state", "--log", log, "--log-format", "json", "create", "--bundle", dirname(file), id],
    };
  }

  return {
    ...cluster,
    cgroup,
    wrapper,
    socket,
    startAgent,
    bundleFor,
    async stop() {
      await cluster.stop();
      cgroup.remove();
    },
  };
}
