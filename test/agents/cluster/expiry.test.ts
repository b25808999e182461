import { expect, test } from "vitest";
import { allowlistFor, FakeCluster } from "../../support/fake-cluster.ts";

const expiringAt = (time: number) =>
  allowlistFor("cni", "cni", { annotations: { "hallpass.io/expires": new Date(time).toISOString() } });

test("an expiry is seen coming, takes effect on time, and shows in the status with nothing else changed", async () => {
  const it = new FakeCluster();
  const agent = await it.start("a");
  await it.install("cni", expiringAt(it.clock.now() + 60_000));

  await it.advance(59_000);
  expect([agent.admits("cni"), it.status("cni").ready]).toEqual([true, "True"]);
  expect(await agent.metric('allowlist_expiry_seconds{allowlist="cni"}')).toBe(1);
  await it.advance(1001);
  expect(agent.admits("cni")).toBe(false);
  await it.advance(2500);
  const lapsed = expect.stringContaining("Extend it");
  expect(it.status("cni")).toMatchObject({ ready: "False", phase: "Failed", lastError: lapsed });
  expect(it.reports("status").at(-1).files).toMatchObject([{ phase: "Failed", error: lapsed }]);

  await it.upload("cni.yaml", expiringAt(it.clock.now() + 60_000));
  expect([agent.admits("cni"), it.status("cni").ready]).toEqual([true, "True"]);
});
