import { expect, test } from "vitest";
import { denialIn } from "../../support/cluster.ts";
import { hallpass, outputOf } from "../../support/command.ts";
import { cdiSpec, podAsking } from "../../support/devices.ts";
import { busyboxImage } from "../../support/images.ts";
import { namespace, patiently, type Rig } from "../../support/node/rig.ts";
import { pod, yaml } from "../../support/objects.ts";
import { writeFile } from "../../support/scratch.ts";
import { doing, policy } from "../../support/tracing/objects.ts";

const device = "example.com/loop=all";
const spec = cdiSpec(
  {
    deviceCgroupRules: [{ type: "b", major: 7, minor: -1, permissions: "r" }],
    mounts: [{ hostPath: "/hotplug", containerPath: "/hotplug", options: ["rbind"] }],
  },
  { kind: "example.com/loop" },
);

const script = `exec 2>&1; echo waiting; until [ -e /hotplug/ready ]; do sleep 1; done
head -n 1 /hotplug/new; head -c 1 /hotplug/disk; echo text >/hotplug/new; echo "nodes: $(ls /dev | grep -c loop)"`;

const hotplug = (metadata = {}) =>
  podAsking(device, {
    metadata: { name: "hotplug", ...metadata },
    restartPolicy: "Never",
    container: { image: busyboxImage, command: ["sh", "-c", script] },
  });

/** It needs `nodeAgents` and `tracing`. */
export function devices(rig: Rig) {
  const upload = (name: string, content: string) => writeFile(`${rig.fleetFolder}/bucket/cni/${name}.yaml`, content);
  const logOf = (namespace: string, name: string) => rig.node.shell(`cat /var/log/pods/${namespace}_${name}_*/*/*.log`);
  const endOf = async (namespace: string, name: string) =>
    (await rig.get("pod", name, "-n", namespace)).status.containerStatuses?.[0].state.terminated;

  test("a pod that asks for a device is refused until an allowlist names it", async () => {
    expect(await denialIn(rig.api, hotplug())).toContain(`asks for the device ${device}`);
    const doomed = { matchLabels: { name: "doomed" } };
    upload(
      "devices",
      yaml(
        spec,
        policy("at-once", {
          containerSelector: doomed,
          kprobes: [{ call: "sys_chdir", selectors: [doing("Sigkill")] }],
        }),
      ),
    );
    upload("hotplug", await outputOf(hallpass(["generate", "-"], { input: yaml(hotplug()) })));
    await expect.poll(() => denialIn(rig.api, hotplug()), patiently).toBeUndefined();
    await expect.poll(() => rig.hallpass("status"), patiently).toMatch(/Tracing on 1 node.*: 7 policies/);
  });

  test("it reads a device that appears after it has started, and can do no more than its rule says", async () => {
    await rig.node.shell("mkdir /hotplug");
    const first = pod({
      hostPID: false,
      runtimeClassName: "hallpass",
      restartPolicy: "Never",
      metadata: { name: "first" },
      container: { name: "doomed", image: busyboxImage, command: ["sh", "-c", "cd /; echo survived"] },
    });
    // The webhook is never asked about Hallpass's own namespace.
    await rig.create(hotplug(), hotplug({ namespace }), first);
    await expect.poll(() => logOf("tools", "hotplug"), patiently).toContain("waiting");

    await rig.node.shell(`modprobe loop max_loop=0; yes plugged in | head -c 4096 >/backing
      mknod /hotplug/new b 7 77; losetup /hotplug/new /backing; cp -a /dev/nvme0n1 /hotplug/disk; touch /hotplug/ready`);
    await expect.poll(() => logOf("tools", "hotplug"), patiently).toContain("nodes: ");
    const log = await logOf("tools", "hotplug");
    for (const line of [/plugged in/, /disk: Operation not permitted/, /new: Operation not permitted/, /nodes: 0/])
      expect(log).toMatch(line);
  });

  test("the same pod, past admission but with no grant, does not start, and its events say why", async () => {
    await expect
      .poll(() => rig.kubectl("get", "events", "-n", namespace), patiently)
      .toContain(`hallpass: The device ${device} is not granted`);
    expect(await logOf(namespace, "hotplug")).not.toContain("waiting");
  });

  test("under the wrapper, a policy with a containerSelector stops a container's very first command", async () => {
    await expect.poll(() => endOf("tools", "first"), patiently).toMatchObject({ exitCode: 137 });
    expect(await logOf("tools", "first")).not.toContain("survived");
    const events = () => rig.hallpass("events", "--policy", "at-once", "--since", "1h");
    await expect.poll(events, patiently).toMatch(/tools\/first\/doomed .*chdir\(\) KILLED/);
  });
}
