import { expect, test } from "vitest";
import { secretNames } from "../../../agents/cluster/state/secrets.ts";
import { resources } from "../../../clients/kubernetes/resources.ts";
import { FakeCluster } from "../../support/fake-cluster.ts";

const secret = `secrets/${secretNames.file({ source: "main", path: "cni.yaml" })}`;

test.each([
  ["a file's Secret", secret, "files"],
  ["its view", "workloadallowlists/cni", "views"],
])("%s that is refused holds up no other, is reported, and is written in the end", async (_, object, controller) => {
  const it = new FakeCluster();
  const agent = await it.start("a");
  const restore = it.api.fail(new RegExp(`put ${object}`));
  for (const name of ["cni", "csi"]) await it.install(name);
  expect([agent.admits("csi"), it.status("csi").ready, it.status("cni")]).toEqual([true, "True", undefined]);

  await it.advance(15_000);
  const lastError = "the API server did not store it: the test refused it";
  expect(it.status("cni")).toMatchObject({ ready: "False", lastError });
  expect(agent.warnings).toMatchObject([{ controller, error: "main/cni.yaml: the test refused it" }]);
  expect(it.api.requests.filter((line) => line.endsWith(object)).length).toBeLessThan(25);

  restore();
  await it.advance(5000);
  expect([agent.admits("cni"), it.status("cni").ready]).toEqual([true, "True"]);
  expect(it.api.get(resources.allowlists, "cni")).toBeDefined();
});

test.each([secret, "workloadallowlists/cni", "allowlistsynchronizers/cni/status"])(
  "a conflict over %s is tried again soon, with no warning",
  async (object) => {
    const it = new FakeCluster();
    const agent = await it.start("a");
    const restore = it.api.fail(new RegExp(`put ${object}`), 409);
    await it.install("cni");
    restore();
    expect(it.status("cni")).toBeUndefined();
    await it.advance(500);
    expect([it.status("cni").ready, agent.warnings]).toEqual(["True", []]);
  },
);

test("a report is tried until NATS takes it, and says what is true by then", async () => {
  const it = new FakeCluster();
  const agent = await it.start("a");
  await it.install("cni");
  const before = it.reports("status").length;
  it.nats.state = "down";
  await it.runPod("cni");
  await it.sync("cni", []);
  await it.advance(10_000);
  expect(it.reports("status")).toHaveLength(before);

  it.nats.state = "up";
  await it.advance(5000);
  expect(it.reports("status").slice(before)).toMatchObject([{ files: [] }]);
  expect(it.reports("census").at(-1).workloads).toHaveLength(1);
  expect(agent.warnings.map(({ controller }) => controller).sort()).toEqual(["census", "status"]);
});

test("a catalog that could not be read is read when NATS returns, and so is a change that was missed", async () => {
  const it = new FakeCluster();
  it.nats.state = "down";
  const agent = await it.start("a");
  await it.install("cni");
  await it.advance(13_000);
  expect(it.status("cni").lastError).toContain("the catalog has not been read yet");
  it.nats.state = "up";
  await it.advance(5000);
  expect(agent.admits("cni")).toBe(true);

  it.nats.state = "down";
  await it.revoke("cni");
  it.nats.state = "up";
  await it.advance(15_000);
  expect(agent.admits("cni")).toBe(false);
});
