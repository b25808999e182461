import { expect, test } from "vitest";
import { ApiError } from "../../../clients/kubernetes/api.ts";
import { resourceOfKind, resources } from "../../../clients/kubernetes/resources.ts";
import { judgeWebhookUpdates } from "../../../rules/status/doctor/admission.ts";
import { workloadKindOf } from "../../../rules/workload/read.ts";
import { toTheSecond } from "../../../schemas/time.ts";
import { allowlistFor, FakeCluster, holdMs } from "../../support/fake-cluster.ts";
import { controllerFor, digest, pod } from "../../support/objects.ts";

function cluster() {
  const it = new FakeCluster();
  it.api.apply(resources.webhooks, { metadata: { name: "hallpass" } });
  const webhooks = () => it.api.get(resources.webhooks, "hallpass").webhooks;
  const table = () => JSON.stringify(webhooks().filter(({ name }) => name.startsWith("enforce-approved")));

  /** Returns its UID, once the webhooks have had time to follow. */
  async function create(kind, name, { namespace = "tools", image = name, spec = {}, status = undefined } = {}) {
    const object = controllerFor(kind, pod({ metadata: { name, namespace }, container: { image } }));
    const resource = resourceOfKind(workloadKindOf(object), namespace);
    const { uid } = it.api.apply(resource, { ...object, spec: { ...object.spec, ...spec }, status }).metadata;
    await it.advance(1000);
    return `'${uid}[`;
  }
  const revocations = () =>
    it
      .reports("status")
      .at(-1)
      .revocations.map(({ target }) => target);
  return { it, webhooks, table, create, revocations };
}

test("only a controller that an allowlist admits, and that wants pods, is covered", async () => {
  const { it, table, create } = cluster();
  await it.start("a", undefined, { enforcement: { namespaces: { trial: { mode: "warn" } } } });
  await it.install("cni");
  const image = "cni";
  const uids = [
    await create("DaemonSet", "cni"),
    await create("Job", "running", { image }),
    await create("DaemonSet", "unapproved"),
    await create("ReplicaSet", "old", { image, spec: { replicas: 0 } }),
    await create("Job", "done", { image, status: { conditions: [{ type: "Complete", status: "True" }] } }),
    await create("CronJob", "later", { image }),
    await create("DaemonSet", "warned", { image, namespace: "trial" }),
    await create("DaemonSet", "addon", { image, namespace: "kube-system" }),
    await create("DaemonSet", "own", { image, namespace: "hallpass" }),
  ];
  expect(uids.filter((uid) => table().includes(uid))).toEqual(uids.slice(0, 2));
  await it.advance(3000);
  expect(it.reports("status").at(-1).admission.outage).toEqual({ covered: 2, uncoveredCount: 0, uncovered: [] });
});

test.each([
  ["its allowlist is revoked", (it) => it.revoke("cni")],
  ["its image is revoked", (it) => it.revoke(digest("1"))],
  [
    "its allowlist is narrowed, and the hold is released",
    (it) => it.upload("cni.yaml", allowlistFor("cni", "other")).then(() => it.releaseHolds()),
  ],
])("a workload is dropped at once when %s", async (_, change) => {
  const { it, table, create } = cluster();
  await it.start("a");
  await it.install("cni");
  const uid = await create("DaemonSet", "cni", { image: `cni@${digest("1")}` });
  // This starts a cooldown.
  await create("DaemonSet", "first");
  it.api.delete({ ...resources.daemonSets, namespace: "tools" }, "first");
  await it.advance();
  expect(table()).toContain(uid);
  await change(it);
  expect(table()).not.toContain(uid);
});

test("a running pod counts only for the controller that really has that name and UID, in its own namespace", async () => {
  const { it, table, create } = cluster();
  await it.start("a");
  await it.install("cni");
  const uidOf = async (...args) => (await create(...args)).slice(1, -1);
  const real = {
    apiVersion: "apps/v1",
    kind: "DaemonSet",
    name: "cni",
    uid: await uidOf("DaemonSet", "cni"),
    controller: true,
  };
  const elsewhere = await uidOf("DaemonSet", "cni", { namespace: "other" });
  const claims = [
    [real],
    [{ ...real, uid: "a\nb" }],
    [{ ...real, uid: "x".repeat(60_000) }],
    [{ ...real, uid: elsewhere }],
    [{ ...real, kind: "Job" }],
    [{ ...real, name: "other", controller: false }, real],
  ];
  for (const [at, ownerReferences] of claims.entries())
    await it.runPod("", {
      metadata: { name: `${at}`, ownerReferences },
      container: { image: "cni", workingDir: `/pod-${at}` },
    });
  await it.advance(1000);
  expect(table().match(/pod-\d/g)).toEqual(["pod-0"]);
});

test("a table that the API server rejects is left out, holds up no revocation, and is reported", async () => {
  const { it, table, create, revocations } = cluster();
  const { ports } = await it.start("a");
  await it.install("cni");
  await it.install("unwelcome");
  await create("DaemonSet", "cni");
  const { put } = ports.api;
  ports.api.put = (resource, draft, ...rest) =>
    JSON.stringify(draft.webhooks ?? []).includes("unwelcome")
      ? Promise.reject(new ApiError(422, "no good"))
      : put(resource, draft, ...rest);
  await create("DaemonSet", "unwelcome");
  await it.revoke("cni");
  await it.advance(5000);
  const admission = () => it.reports("status").at(-1).admission;
  expect([table(), revocations()]).toEqual(["[]", ["cni"]]);
  expect(admission()).toMatchObject({
    outdated: expect.stringContaining("no good"),
    outage: { covered: 0, uncoveredCount: 1 },
  });
  expect(judgeWebhookUpdates(admission()).result).toBe("fault");

  ports.api.put = put;
  await it.advance(5000);
  expect([admission().outdated, admission().outage.covered]).toEqual([undefined, 1]);
});

test("a revocation is not confirmed while the webhooks would still admit what was revoked", async () => {
  const { it, table, create, revocations } = cluster();
  await it.start("a");
  await it.install("cni");
  const uid = await create("DaemonSet", "cni");
  const restore = it.api.fail(/put validatingwebhookconfigurations/);
  await it.revoke("cni");
  await it.advance(10_000);
  expect([table().includes(uid), revocations()]).toEqual([true, []]);
  expect(it.reports("status").at(-1).admission.outdated).toContain("cannot update the webhooks");

  restore();
  await it.advance(10_000);
  expect([table().includes(uid), revocations()]).toEqual([false, ["cni"]]);
});

test("an approval ends with the last allowlist that admits it, or with the hold on a deleted file", async () => {
  const { it, table, create } = cluster();
  await it.start("a");
  const [soon, later] = [1, 2].map((days) => toTheSecond(it.clock.now() + days * 86_400_000));
  const until = (name, time) => allowlistFor(name, "cni", { annotations: { "hallpass.io/expires": time } });
  await it.install("a", until("a", soon));
  const uid = await create("DaemonSet", "cni");
  expect(table()).toContain(`: '${soon}'`);

  await it.install("b", until("b", later));
  await it.advance(1000);
  expect(table()).toContain(`: '${later}'`);

  await it.runPod("cni");
  await it.removeFile("a.yaml");
  await it.removeFile("b.yaml");
  expect(table()).toContain(`: '${toTheSecond(it.clock.now() + holdMs)}'`);
  await it.advance(holdMs + 1000);
  expect(table()).not.toContain(uid);
});

test("a new leader leaves the table as it is until it knows the workloads", async () => {
  const { it, webhooks, create } = cluster();
  const first = await it.start("a");
  await it.install("cni");
  await create("DaemonSet", "cni");
  const before = webhooks();
  const resume = it.api.hang(/b list daemonsets/);
  await it.start("b");
  await first.stop();
  await it.advance(15_000);
  resume();
  await it.advance(5000);
  expect(webhooks()).toEqual(before);
  expect(it.api.writes.filter((line) => line.startsWith("b put validating"))).toEqual([]);
});

test("workloads that come in a burst cost few writes", async () => {
  const { it, table } = cluster();
  await it.start("a");
  await it.install("cni");
  await it.advance(1000);
  const from = it.api.writes.length;
  for (let at = 0; at < 50; at++) {
    const set = controllerFor("DaemonSet", pod({ metadata: { name: `set-${at}` }, container: { image: "cni" } }));
    it.api.apply({ ...resources.daemonSets, namespace: "tools" }, set);
    await it.advance(20);
  }
  await it.advance(2000);
  expect(table().match(/'uid-\d+\[/g)).toHaveLength(50);
  expect(it.api.writes.slice(from).filter((line) => line.includes("validating")).length).toBeLessThan(5);
});
