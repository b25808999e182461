import { describe, expect, test } from "vitest";
import { secretNames } from "../../../agents/cluster/state/secrets.ts";
import { resourceOfKind, resources } from "../../../clients/kubernetes/resources.ts";
import { workloadKinds } from "../../../schemas/kubernetes/workload.ts";
import { allowlistFor, FakeCluster, holdMs, inHallpass } from "../../support/fake-cluster.ts";
import { controllerFor, pod } from "../../support/objects.ts";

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
  expect(it.status("cni")).toMatchObject({ phase: "Stale", lastError: expect.stringContaining("for Pod tools/cni") });
  expect(it.reports("status").at(-1).holds).toMatchObject([{ path: "cni.yaml", cause: "deleted" }]);
  expect(it.api.get(resources.allowlists, "cni")).toBeDefined();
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

const secrets = inHallpass(resources.secrets);
const holdSecrets = (it) =>
  it.api.list({ resource: secrets }).filter(({ metadata }) => metadata.name.includes("-hold-"));
const narrow = (it, name = "cni") => it.upload(`${name}.yaml`, allowlistFor(name, "other"));
const ownPod = { name: "cni" };
const mistakes = [
  ["a narrower upload", narrow],
  ["a narrower approval", (it) => it.publishSettings({ approvedPaths: [["other/*"]] })],
  ["a new binding", (it) => it.publishSettings({ bindings: [{ path: "*", namespaces: ["elsewhere"] }] })],
  ["a synchronizer's edit", (it) => it.sync("cni", ["other.yaml"])],
];

test.each(mistakes)("after %s, there is no moment in which the pod is refused", async (_, mistake) => {
  const { it, admission } = await running();
  const answers = [];
  admission.ports.shared.installed().on("change", () => answers.push(admission.admits("cni", ownPod)));
  await mistake(it);
  await it.advance(3000);
  expect([new Set(answers), holdSecrets(it).length]).toEqual([new Set([true]), 1]);
  // A new replica has only the Secrets to go by.
  expect((await it.start("new", ["admission"])).admits("cni", ownPod)).toBe(true);

  await it.releaseHolds();
  expect([admission.admits("cni", ownPod), holdSecrets(it)]).toEqual([false, []]);
});

test.each(mistakes)("%s waits while its hold cannot be stored", async (_, mistake) => {
  const { it, admission } = await running();
  const restore = it.api.fail(/put secrets\/hallpass-hold/);
  await mistake(it);
  await it.advance(10_000);
  expect(admission.admits("cni", ownPod)).toBe(true);
  restore();
  await it.advance(5000);
  expect([admission.admits("cni", ownPod), holdSecrets(it).length]).toEqual([true, 1]);
});

test.each([
  [403, { why: expect.stringContaining("the API server did not store it") }],
  [500, undefined],
])("a version that is rolling out, and whose Secret gets a %i, is objected to: %j", async (status, objection) => {
  const { it } = await running();
  it.publishSettings({ waves: { main: "" }, alwaysInstall: ["new.yaml"] });
  await it.advance();
  it.api.fail(/put secrets\/hallpass-file/, status);
  await it.rollOut("new.yaml", "new");
  await it.advance(10_000);
  const state = it
    .reports("status")
    .at(-1)
    .files.find(({ path }) => path === "new.yaml");
  expect([state.phase, state.objection]).toMatchObject(["Pending", objection]);
});

test.each([
  ["a Deployment that is scaled to zero", "Deployment", { replicas: 0 }, {}, 1],
  ["a CronJob between runs", "CronJob", {}, {}, 1],
  ["a Job that has finished", "Job", {}, { status: { conditions: [{ type: "Complete", status: "True" }] } }, 0],
  [
    "a revision that a Deployment only keeps",
    "ReplicaSet",
    { replicas: 0 },
    { metadata: { name: "idle-5d4f", ownerReferences: [{ kind: "Deployment", name: "idle", controller: true }] } },
    0,
  ],
])("%s counts as it should", async (_, kind, spec, fields, count) => {
  const { it } = await running();
  const object = controllerFor(kind, pod({ container: { image: "idle" } }));
  const resource = resourceOfKind(
    workloadKinds.find((it) => it.kind === kind),
    "tools",
  );
  it.api.apply(resource, { ...object, spec: { ...object.spec, ...spec }, ...fields });
  await it.advance();
  await narrow(it, "idle");
  expect(it.reports("status").at(-1).holds).toHaveLength(count);
});

test("the pods on a held version are listed when its allowlist is revoked, also by the next leader", async () => {
  const { it, sync } = await running();
  await narrow(it);
  await it.revoke("cni");
  await sync.stop();
  await it.start("next", ["sync"]);
  await it.advance(15_000);
  expect(it.reports("status").at(-1)).toMatchObject({ holds: [], revocations: [{ pods: [{ name: "cni" }] }] });
});

describe("a hold's Secret that someone else writes", () => {
  test.each(mistakes.slice(0, 3))("does not bring back what %s took away", async (_, mistake) => {
    const { it, admission, sync } = await running();
    await mistake(it);
    await it.advance(3000);
    const [{ metadata, data }] = holdSecrets(it);
    await it.releaseHolds();
    await sync.kill();
    it.api.apply(secrets, { metadata: { name: metadata.name, labels: metadata.labels }, data });
    await it.advance();
    expect(admission.admits("cni", ownPod)).toBe(false);
  });

  test.each(["record", "settings", "hold"])("admits nothing with its %s damaged", async (part) => {
    const { it, sync } = await running();
    await narrow(it);
    await sync.kill();
    const [secret] = holdSecrets(it);
    const damaged = Buffer.from(secret.data[part], "base64")
      .toString()
      .replace(/"(sig|since)":/, '"other":');
    it.api.apply(secrets, { ...secret, data: { ...secret.data, [part]: Buffer.from(damaged).toString("base64") } });
    expect((await it.start("new", ["admission"])).admits("cni", ownPod)).toBe(false);
  });
});

test("a hold that release 0.1.0 stored in its file's Secret goes on, with no pod, and ends when it would have", async () => {
  const { it, admission, sync } = await running();
  await sync.stop();
  await it.removeFile("idle.yaml");
  const secret = it.api.get(secrets, secretNames.file({ source: "main", path: "idle.yaml" }));
  const hold = { since: it.clock.now(), until: it.clock.now() + holdMs, allowlists: ["idle"] };
  const notes = { ...JSON.parse(Buffer.from(secret.data.notes, "base64")), hold };
  it.api.apply(secrets, {
    ...secret,
    data: { ...secret.data, notes: Buffer.from(JSON.stringify(notes)).toString("base64") },
  });
  await it.advance(holdMs / 2);
  await it.start("next", ["sync"]);
  await it.advance(holdMs / 2 - 1);
  expect([admission.admits("idle"), holdSecrets(it).length, it.status("idle").phase]).toEqual([true, 1, "Stale"]);
  await it.advance(2500);
  expect([admission.admits("idle"), holdSecrets(it)]).toEqual([false, []]);
});
