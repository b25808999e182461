import { expect, test } from "vitest";
import { addNamespaceTo } from "../../support/cluster.ts";
import { outputOf } from "../../support/command.ts";
import { buildGoProgram, go } from "../../support/go.ts";
import { sentByNodes } from "../../support/node/recording.ts";
import { patiently, type Rig } from "../../support/node/rig.ts";
import { controllerFor, pod } from "../../support/objects.ts";

const image = "localhost/programs:test";
const hidden = ["in-the-vault", "opted-out", "on-the-host"];

const running = (name: string, metadata = {}) =>
  pod({
    hostPID: false,
    metadata: { name, ...metadata },
    container: { image, imagePullPolicy: "Never", command: [`/${name}`] },
  });

/** It needs `nodeAgents`. */
export function inventory(rig: Rig) {
  rig.addImage(async (builder) => {
    const programs = {};
    for (const name of ["shop", ...hidden])
      programs[name] = await buildGoProgram(rig.workspace.folder.path(`go/${name}`), `example.com/${name}`);
    return builder.withPrograms(image, programs);
  });

  async function podsNamed(...names: string[]) {
    const { items } = await rig.get("pods", "--all-namespaces");
    return names.map((name) => items.find(({ metadata }) => metadata.name.startsWith(name)));
  }
  const unseenPods = () => podsNamed("in-the-vault", "opted-out");

  async function expectHiddenToRun() {
    const phases = async () => (await unseenPods()).map(({ status }) => status.phase);
    await expect.poll(phases, patiently).toEqual(["Running", "Running"]);
    expect(await rig.node.shell("pidof on-the-host")).toMatch(/^\d+/);
  }

  test("the chart's node agent reports a real pod, and not a byte of what is out of scope", async () => {
    await addNamespaceTo(rig.api, "vault");
    await rig.create(
      running("in-the-vault", { namespace: "vault" }),
      running("opted-out", { annotations: { "hallpass.io/observe": "false" } }),
    );
    await rig.node.shell("/var/lib/containerd/*.overlayfs/snapshots/*/fs/on-the-host </dev/null >/dev/null 2>&1 &");
    // So the pass that finds the shop is made while all three are running.
    await expectHiddenToRun();
    await rig.create(controllerFor("Deployment", running("shop")));

    const table = () => rig.hallpass("inventory");
    await expect.poll(table, patiently).toMatch(/example\.com\/shop.*sha256:/);
    const [shop] = await podsNamed("shop");
    const [goVersion] = /go1\S+/.exec(await outputOf(go(["version"])));
    const shown = await rig.hallpass("inventory", "-o", "json");
    for (const fact of [goVersion, shop.status.containerStatuses[0].imageID.slice(-71), '"Deployment"'])
      expect(shown).toContain(fact);

    await expectHiddenToRun();
    const ids = (await unseenPods()).flatMap(({ metadata, status }) => [
      metadata.uid,
      status.containerStatuses[0].containerID.slice(-64),
    ]);
    const sent = sentByNodes(rig);
    expect(sent).toContain("example.com/shop");
    expect([...hidden, ...ids, "k8s.io/kubernetes"].filter((it) => (sent + shown).includes(it))).toEqual([]);
  });
}
