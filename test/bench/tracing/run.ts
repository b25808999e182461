import { runPod } from "../../support/nodes.ts";
import { pod } from "../../support/objects.ts";
import { startTracedNode } from "../../support/tracing/stack.ts";
import { benchSlowdown } from "./slowdown.ts";
import { benchThroughput } from "./throughput.ts";

export async function run() {
  const node = await startTracedNode();
  try {
    const on = (name) =>
      runPod(
        node.api,
        pod({ hostPID: false, nodeName: "traced", metadata: { name, namespace: "default", labels: { name } } }),
      );
    const places = { traced: (await on("traced")).cgroup, other: (await on("other")).cgroup };
    await benchThroughput(node, places);
    await benchSlowdown(node, places);
  } finally {
    await node.stop();
  }
}
