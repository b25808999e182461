import { expect, test } from "vitest";
import { denialIn } from "../../support/cluster.ts";
import { hallpass, outputOf } from "../../support/command.ts";
import { runPatchIn } from "../../support/drift.ts";
import { busyboxImage } from "../../support/images.ts";
import { patiently, type Rig } from "../../support/node/rig.ts";
import { controllerFor, pod, yaml } from "../../support/objects.ts";
import { writeFile } from "../../support/scratch.ts";

const hostPaths = { settings: "/etc", scratch: "/var/log" };
const privileged = (name: string, script: string) =>
  pod({
    hostPID: false,
    terminationGracePeriodSeconds: 0,
    metadata: { name },
    volumes: Object.entries(hostPaths).map(([name, path]) => ({ name, hostPath: { path } })),
    container: {
      image: busyboxImage,
      command: ["sh", "-c", `${script}; exec sleep 10000`],
      securityContext: { privileged: true },
      volumeMounts: Object.keys(hostPaths).map((name) => ({ name, mountPath: `/host/${name}` })),
    },
  });

const tuner = controllerFor(
  "DaemonSet",
  privileged("tuner", "ip link set lo mtu 1400 && cat /host/settings/machine-id && echo it works"),
);
const rogue = privileged(
  "rogue",
  "cp /bin/busybox /true; /true; cp /bin/busybox /dev/shm/true; /dev/shm/true; touch /host/scratch/x; head -c 1 /dev/kmsg; echo 1 >/proc/sys/net/ipv4/ip_forward",
);

/** It needs `nodeAgents`. */
export function useOfPrivilege(rig: Rig) {
  const upload = (name: string, content: string) => writeFile(`${rig.fleetFolder}/bucket/cni/${name}.yaml`, content);
  const slowly = { ...patiently, interval: 3000 };
  async function usesOf(name: string) {
    const { allowlists } = JSON.parse(await rig.hallpass("review", name, "-o", "json"));
    return Object.fromEntries(allowlists[0].entries[0].grants.map(({ name, use }) => [name, use]));
  }
  async function findings() {
    const { findings } = JSON.parse(await rig.hallpass("status", "-o", "json"));
    return findings.map(({ workload, message }) => `${workload.name}: ${message}`).sort();
  }

  test("a privileged pod that only changes an interface and reads one host folder is seen to use just that", async () => {
    for (const object of [tuner, rogue])
      upload(object.metadata.name, await outputOf(hallpass(["generate", "-"], { input: yaml(object) })));
    for (const object of [tuner, rogue]) await expect.poll(() => denialIn(rig.api, object), patiently).toBeUndefined();
    await rig.create(tuner, rogue);
    await expect
      .poll(() => usesOf("tuner"), slowly)
      .toMatchObject({ privileged: "unused", NET_ADMIN: "used", "/host/settings": "read", "/host/scratch": "unused" });
  });

  test("one that runs what it wrote has findings until it goes, and the other has none", async () => {
    await expect
      .poll(() => usesOf("rogue"), slowly)
      .toMatchObject({ privileged: "used", "/host/scratch": "used", "/host/settings": "unused" });
    await expect
      .poll(findings, slowly)
      .toEqual(["/dev/shm/true", "/true"].map((path) => `rogue: it ran ${path}, which was written after it started`));
    await rig.kubectl("delete", "pod", "rogue", "-n", "tools");
    await expect.poll(findings, slowly).toEqual([]);
  });

  test("with the proposal and its patch applied, the pod is admitted and still works", async () => {
    const proposal = await rig.hallpass("review", "tuner", "--propose");
    expect(proposal).toMatch(
      /Watched on 1 node.*- main has only NET_ADMIN, and is not privileged\n# - main mounts \/host\/settings read-only/s,
    );
    upload("tuner", proposal);
    // The old version is held for the DaemonSet that runs on it, and for no other.
    const another = { ...tuner, metadata: { ...tuner.metadata, name: "another" } };
    await expect.poll(() => denialIn(rig.api, another), patiently).toContain("needs an allowlist");
    await outputOf(runPatchIn(proposal, rig.node.kubeconfig));
    const narrowed = async () =>
      (await rig.get("pods", "-n", "tools", "-l", "app=tuner")).items.find(
        ({ spec }) => !spec.containers[0].securityContext.privileged,
      );
    await expect.poll(narrowed, patiently).toBeDefined();
    const { metadata } = await narrowed();
    await expect
      .poll(() => rig.node.shell(`cat /var/log/pods/tools_${metadata.name}_*/main/*.log`), patiently)
      .toContain("it works");
    await rig.kubectl("delete", "daemonset", "tuner", "-n", "tools", "--cascade=foreground");
  });
}
