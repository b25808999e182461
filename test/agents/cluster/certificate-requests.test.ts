import { expect, test } from "vitest";
import { csrController } from "../../../agents/cluster/authorizer/csr-controller.ts";
import { using } from "../../../agents/cluster/runtime/rows.ts";
import { Machines } from "../../../agents/cluster/state/machines.ts";
import { machineResources, resources } from "../../../clients/kubernetes/resources.ts";
import { FakeCluster, inHallpass } from "../../support/fake-cluster.ts";
import { signingRequestFor } from "../../support/machines.ts";

const settings = { api: "gardener", namespace: "hallpass", poolLabel: "pool" };
const rows = [using((ports) => ({ ...ports, machines: new Machines(settings, ports) }), [csrController])];
const bootstrap = { username: "system:bootstrap:a", groups: ["system:bootstrappers"] };
const kubelet = { username: "system:node:node-a", groups: ["system:nodes"] };

async function authorizer() {
  const it = new FakeCluster();
  return {
    it,
    agent: await it.start("a", [], { rows }),
    addMachine: (name, labels = {}) =>
      it.api.apply(inHallpass(machineResources.gardener), { metadata: { name, labels } }),
    /** Returns what tells its ruling. */
    async ask(machine, sender) {
      const { object } = await signingRequestFor(machine, sender);
      it.api.apply(resources.signingRequests, { ...object, status: {} });
      await it.advance();
      return () => it.api.get(resources.signingRequests, object.metadata.name).status.conditions?.[0].type;
    },
  };
}

test("a request for a Machine that does not exist is denied only after the grace period", async () => {
  const { it, ask } = await authorizer();
  const ruling = await ask("a", bootstrap);
  await it.advance(2999);
  expect(ruling()).toBeUndefined();
  await it.advance(500);
  expect(ruling()).toBe("Denied");
});

test("it is approved if the Machine comes, or names its Node, in that time", async () => {
  const { it, addMachine, ask } = await authorizer();
  const rulings = [await ask("a", bootstrap), await ask("a", kubelet)];
  addMachine("a");
  await it.advance(2000);
  expect(rulings.map((ruling) => ruling())).toEqual(["Approved", undefined]);
  addMachine("a", { node: "node-a" });
  await it.advance(500);
  expect(rulings[1]()).toBe("Approved");
});

test("a request that no wait could help is denied at once", async () => {
  const { addMachine, ask } = await authorizer();
  addMachine("b", { node: "node-b" });
  expect((await ask("b", kubelet))()).toBe("Denied");
});

test("an outage is no ruling, however long it lasts, and holds up no other request", async () => {
  const { it, addMachine, ask } = await authorizer();
  for (const name of ["a", "b"]) addMachine(name);
  const restore = it.api.fail(/get machines\/a/);
  const rulings = [await ask("a", bootstrap), await ask("b", bootstrap)];
  await it.advance(10_000);
  expect(rulings.map((ruling) => ruling())).toEqual([undefined, "Approved"]);
  restore();
  await it.advance(5000);
  expect(rulings[0]()).toBe("Approved");
});
