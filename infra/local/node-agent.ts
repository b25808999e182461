import { readFileSync } from "node:fs";
import { dirname } from "node:path";
import type * as z from "zod";
import type { KubeApi } from "../../clients/kubernetes/api.ts";
import { resourceOfKind, resources } from "../../clients/kubernetes/resources.ts";
import { writeDocuments } from "../../rules/documents/write.ts";
import type { nodeAgentConfig } from "../../schemas/node-config.ts";
import { podKind } from "../../schemas/workload.ts";
import type { OwnCgroup } from "./cgroups.ts";
import type { LocalGateway } from "./cluster-agent.ts";
import { flags } from "./control-plane.ts";
import { commandFile } from "./package-root.ts";
import type { Launch } from "./processes.ts";
import { findProgram } from "./programs.ts";
import { generatedNotice, type Site } from "./site.ts";
import { markRunning, requestToken } from "./stand-ins.ts";

export const demoNode = "demo-node";

/** Writes the files of a node agent that reaches the local gateway, and returns how to start it. */
export function nodeAgentLaunch(
  { folder }: Site,
  name: string,
  { gateway, token, cgroup }: { gateway: LocalGateway; token: string; cgroup: OwnCgroup },
  changes: Partial<z.input<typeof nodeAgentConfig>> = {},
): Launch {
  const settings = {
    version: 1,
    gateway,
    token: folder.write(`keys/${name}.token`, token),
    may: { scan: true },
    ...changes,
  };
  const config = folder.write(`${name}.yaml`, generatedNotice + writeDocuments([settings]));
  return {
    command: process.execPath,
    args: [commandFile, "agent", "node", "--config", config, "--cgroup-root", cgroup.root],
  };
}

/** Adds a Node with one pod, whose process is a real Go program in a cgroup of its own, and an agent that sees only that. */
export async function startDemoNode(site: Site, api: KubeApi, gateway: LocalGateway, cgroup: OwnCgroup): Promise<void> {
  const { folder, processes, progress, signal } = site;
  progress("Starting a node agent…");
  await api.apply(resources.nodes, { metadata: { name: demoNode } });
  const pod = await api.apply(resourceOfKind(podKind, "default"), {
    metadata: { name: "demo-etcd" },
    spec: {
      nodeName: demoNode,
      terminationGracePeriodSeconds: 0,
      containers: [{ name: "etcd", image: "hallpass.invalid/etcd" }],
    },
  });
  const cwd = dirname(folder.write("demo/README", "The demo pod's etcd keeps its files here.\n"));
  // To etcd these are the names of sockets in its folder, so it opens no port.
  const [client, peer] = ["unix://localhost:1", "unix://localhost:2"];
  const urls = {
    "listen-client-urls": client,
    "advertise-client-urls": client,
    "listen-peer-urls": peer,
    "initial-advertise-peer-urls": peer,
  };
  const args = flags({ ...urls, "initial-cluster": `default=${peer}` });
  const etcd = { command: await findProgram("etcd", site), args, cwd, env: { ETCD_UNSUPPORTED_ARCH: process.arch } };
  processes.start("demoPod", cgroup.enter(await markRunning(api, pod, ""), etcd));

  const token = await requestToken(api, {
    namespace: "hallpass",
    account: "hallpass-node-agent",
    boundTo: { kind: "Node", name: demoNode },
  });
  processes.start(
    "nodeAgent",
    nodeAgentLaunch(site, "node", { gateway, token, cgroup }, { inventory: { every: "10s" } }),
  );
  await processes.waitUntil(
    "nodeAgent",
    async () => readFileSync(processes.logOf("nodeAgent"), "utf8").includes("made a pass"),
    signal,
  );
}
