import { execFileSync } from "node:child_process";
import { cdiSpec, podAsking, serial, startWrappedNode } from "../support/devices.ts";
import { runPod } from "../support/nodes.ts";
import { allowlist, yaml } from "../support/objects.ts";
import { onSeek, policy } from "../support/tracing/objects.ts";
import { judge, percentile, printRow, timed } from "./figures.ts";

const rounds = 40;
const runtime = "/bin/true";

/** What the real wrapper, node agent and gateway add to a runtime that does nothing. */
export async function run() {
  const node = await startWrappedNode({}, { runtime });
  try {
    await node.addNamespace("tools");
    const tracing = policy("p", { containerSelector: { matchLabels: { name: "main" } }, ...onSeek() });
    node.upload("all.yaml", yaml(cdiSpec(), tracing, allowlist({ annotations: { "hallpass.io/devices": serial } })));
    await node.processes.waitUntil("clusterAgent", async () => !(await node.denial(podAsking())));
    const start = async (name, devices) =>
      (await runPod(node.api, podAsking(devices, { nodeName: "wrapped", metadata: { name } }))).pod;
    const [granted, plain] = [await start("granted", serial), await start("plain", "")];
    await node.startAgent({ grantDevices: true, tracePods: true, enforce: true });

    const calls = {
      "create, with a device": () => node.bundleFor(granted, { "hallpass.io/devices.main": serial }).args,
      "create, with none": () => node.bundleFor(plain).args,
      "Another call": () => ["--root", "state", "--log", "log.json", "state", "id"],
    };
    const added = [];
    printRow(`Median of ${rounds}, ms`, "Wrapped", "Floor", "Added");
    for (const [label, argsFor] of Object.entries(calls)) {
      const [wrapped, floor] = [[], []];
      for (let round = 0; round < rounds; round++) {
        const args = argsFor();
        wrapped.push(await timed(() => execFileSync(node.wrapper, args)));
        floor.push(await timed(() => execFileSync(runtime, args)));
      }
      const [ours, bare] = [percentile(wrapped, 50), percentile(floor, 50)];
      printRow(label, ours.toFixed(1), bare.toFixed(1), (ours - bare).toFixed(1));
      added.push(ours - bare);
    }
    const starts = [];
    for (let round = 0; round < rounds; round++)
      starts.push(await timed(() => execFileSync(process.execPath, ["-e", "0"], { env: {} })));
    printRow(
      "node -e 0, and create's ratio to it",
      percentile(starts, 50).toFixed(1),
      "",
      (added[0] / percentile(starts, 50)).toFixed(1),
    );
    judge("at most 100 ms added to create", Math.max(added[0], added[1]) <= 100);
    judge("at most 5 ms added to other calls", added[2] <= 5);
  } finally {
    await node.stop();
  }
}
