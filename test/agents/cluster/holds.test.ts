import { expect, test } from "vitest";
import { resources } from "../../../clients/kubernetes/resources.ts";
import { FakeCluster, holdMs } from "../../support/fake-cluster.ts";

/** Two installed files. A pod runs on `cni`, and none on `idle`. */
async function running() {
  const it = new FakeCluster();
  const [admission, sync] = [await it.start("admission", ["admission"]), await it.start("sync", ["sync"])];
  for (const name of ["cni", "idle"]) await it.install(name);
  await it.runPod("cni");
  return { it, admission, sync };
}

test("a deleted file stays if a pod runs on it, and goes at once if none does", async () => {
  const { it, admission, sync } = await running();
  for (const name of ["cni", "idle"]) await it.removeFile(`${name}.yaml`);

  expect([admission.admits("cni"), admission.admits("idle")]).toEqual([true, false]);
  expect(it.status("cni")).toMatchObject({ phase: "Stale", lastError: expect.stringContaining("pods depend on cni") });
  expect(it.reports("status").at(-1).files).toMatchObject([{ path: "cni.yaml", heldUntil: expect.any(Number) }]);
  expect(await sync.metric('sync_hold_seconds{file="main/cni.yaml"}')).toBe(holdMs / 1000);
});

test("a hold outlives its pods and its leader, and ends on time", async () => {
  const { it, admission, sync } = await running();
  await it.removeFile("cni.yaml");
  await it.deletePod("cni");
  await it.advance(holdMs / 2);
  await sync.stop();
  await it.start("next", ["sync"]);

  await it.advance(holdMs / 2 - 1);
  expect(admission.admits("cni")).toBe(true);
  await it.advance(2500);
  expect([admission.admits("cni"), it.api.get(resources.allowlists, "cni")]).toEqual([false, undefined]);
  expect(it.status("cni")).toMatchObject({ phase: "Failed", lastError: expect.stringContaining("not found") });
});

test("it ends on time with sync down", async () => {
  const { it, admission, sync } = await running();
  await it.removeFile("cni.yaml");
  await sync.kill();
  await it.advance(holdMs - 1);
  expect(admission.admits("cni")).toBe(true);
  await it.advance(2);
  expect(admission.admits("cni")).toBe(false);
});

test("a file that returns stays for good", async () => {
  const { it, admission } = await running();
  await it.removeFile("cni.yaml");
  await it.upload("cni.yaml", "cni");
  expect(it.status("cni").phase).toBe("Installed");
  await it.advance(2 * holdMs);
  expect([admission.admits("cni"), it.status("cni").phase]).toEqual([true, "Installed"]);
});

test("a revocation ends a hold, and its lifting does not bring that back", async () => {
  const { it, admission } = await running();
  await it.removeFile("cni.yaml");
  await it.revoke("cni");
  await it.revoke("cni", { lifted: true });
  expect(admission.admits("cni")).toBe(false);
});

test("while the pods are not known every deleted file stays, and then only those that are needed", async () => {
  const { it, admission } = await running();
  const restore = it.api.cutOff(/^sync \w+ pods/);
  await it.advance();
  for (const name of ["cni", "idle"]) await it.removeFile(`${name}.yaml`);
  expect([admission.admits("idle"), it.status("idle").lastError]).toEqual([true, expect.stringContaining("not known")]);

  restore();
  await it.advance(2500);
  expect([admission.admits("cni"), admission.admits("idle")]).toEqual([true, false]);
});
