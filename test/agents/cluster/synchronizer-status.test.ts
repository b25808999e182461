import { expect, test } from "vitest";
import { replicaLabel } from "../../../agents/cluster/state/replica-lease.ts";
import { resources } from "../../../clients/kubernetes/resources.ts";
import { allowlistFor, FakeCluster, inHallpass } from "../../support/fake-cluster.ts";

async function twoReplicas(lease = "10s") {
  const it = new FakeCluster();
  const [a, b] = [await it.start("a"), await it.start("b", ["admission"], { intervals: { lease } })];
  const replicas = () =>
    it.api
      .list({ resource: inHallpass(resources.leases), labelSelector: replicaLabel })
      .map(({ spec }) => spec.holderIdentity);
  return { it, a, b, replicas };
}

test("a synchronizer is not Ready until every replica would admit", async () => {
  const { it, a, b } = await twoReplicas();
  const resume = it.api.hang(/^b watch secrets/);
  await it.install("cni");
  await it.advance(11_000);
  expect([a.admits("cni"), b.admits("cni"), it.status("cni")]).toEqual([true, false, undefined]);

  resume();
  await it.advance();
  expect([b.admits("cni"), it.status("cni").ready]).toEqual([true, "True"]);
});

test("a replica that stays behind is named, once a dead one's Lease would have run out", async () => {
  const { it } = await twoReplicas();
  it.api.hang(/^b watch secrets/);
  await it.install("cni");
  await it.advance(12_500);
  const lastError = expect.stringContaining("replica b has not loaded it");
  expect(it.status("cni")).toMatchObject({ ready: "False", lastError });
});

test.each([2000, 30_000])("a killed replica is waited for until its own Lease of %i ms runs out", async (leaseMs) => {
  const { it, b } = await twoReplicas(`${leaseMs}ms`);
  await b.kill();
  await it.install("cni");
  await it.advance(leaseMs);
  expect(it.status("cni")).toBeUndefined();
  await it.advance(500);
  expect(it.status("cni").ready).toBe("True");
});

test("a replica that stops is not waited for", async () => {
  const { it, b } = await twoReplicas();
  await b.stop();
  await it.install("cni");
  expect(it.status("cni").ready).toBe("True");
});

test("Ready does not flap through an update, a killed replica or a new leader", async () => {
  const { it, a, b } = await twoReplicas();
  const statusWrites = () => it.api.writes.filter((line) => line.endsWith("/status")).length;
  await it.install("cni");
  await b.kill();
  await it.upload("cni.yaml", allowlistFor("cni", "cni-2"));
  await it.advance(15_000);
  expect([it.status("cni"), statusWrites()]).toMatchObject([{ ready: "True", generation: 2 }, 2]);

  await a.stop();
  await it.start("c");
  await it.advance(15_000);
  expect(statusWrites()).toBe(2);
});

test("a status is not given to a newer spec than the one that was planned for", async () => {
  const { it } = await twoReplicas();
  await it.install("cni");
  it.api.hang(/put workloadallowlists/);
  await it.install("csi");
  await it.sync("cni", ["cni.yaml", "absent.yaml"]);
  await it.advance(20_000);
  const { metadata, status } = it.api.get(resources.synchronizers, "cni");
  expect([metadata.generation, status.conditions[0].observedGeneration]).toEqual([2, 1]);
});

test("a long install is not reported as a catalog that has not been read", async () => {
  const it = new FakeCluster();
  it.nats.state = "down";
  await it.start("a");
  await it.install("cni");
  await it.advance(4000);
  const resume = it.api.hang(/put workloadallowlists/);
  it.nats.state = "up";
  await it.advance(11_000);
  expect(it.status("cni")).toBeUndefined();
  resume();
  await it.advance();
  expect(it.status("cni").ready).toBe("True");
});

test("a status that someone has wiped is written again at once, with no new plan", async () => {
  const { it, a } = await twoReplicas();
  await it.install("cni");
  a.runs.length = 0;
  it.api.apply(resources.synchronizers, { metadata: { name: "cni" }, status: undefined });
  await it.advance();
  expect([it.status("cni").ready, a.runs.includes("files")]).toEqual(["True", false]);
});

test("an abandoned Lease is deleted after thirty of its terms, and a live one never", async () => {
  const { it, b, replicas } = await twoReplicas("2s");
  await b.kill();
  await it.advance(60_000);
  expect(replicas()).toEqual(["a", "b"]);
  await it.advance(2500);
  expect(replicas()).toEqual(["a"]);
});

test("a Lease whose renewals the leader has not seen is not deleted", async () => {
  const { it } = await twoReplicas("2s");
  it.api.hang(/^a watch leases/);
  await it.advance(65_000);
  const deletions = (lines) => lines.filter((line) => line.includes("delete leases"));
  expect([deletions(it.api.requests).length > 0, deletions(it.api.writes)]).toEqual([true, []]);
});
