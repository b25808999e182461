import { readdirSync, rmSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { resources } from "../../clients/kubernetes/resources.ts";
import { cluster as clusterPrograms, describeWith } from "../support/needs.ts";
import { allowlist, controllerFor, pod, yaml } from "../support/objects.ts";
import { startTwoClusters } from "../support/two-clusters.ts";

const path = "team/agent.yaml";
const podWith = (arg: string, name = "probe") => pod({ metadata: { name }, container: { args: [arg] } });
const cronJob = (name: string) => controllerFor("CronJob", podWith("old", name));

describeWith(clusterPrograms, "waves and holds, on two real clusters", () => {
  let it: Awaited<ReturnType<typeof startTwoClusters>>;

  /** A version that admits pods with any of these arguments. */
  const upload = (...args: string[]) => it.hub.folder.write(`bucket/${path}`, yaml(allowlist({ entry: { args } })));
  const admit = (arg: string) => Promise.all([it.staging, it.prod].map(({ admits }) => admits(podWith(arg))));
  const rollout = (verb: string, ...options: string[]) => it.run("rollout", verb, path, ...options);
  const standing = async () => (await rollout("status", "--watch=false", "-o", "json")).json().files[0].rollout;

  beforeAll(async () => {
    const source = { name: "bucket", folder: "bucket", default: true, waves: [{ groups: ["staging"] }] };
    it = await startTwoClusters({ sources: [source], alwaysInstall: ["team/*"] });
  });
  afterAll(() => it?.stop());

  test("a new file goes to the first wave, and to the rest when it is promoted", async () => {
    const file = upload("old");
    expect((await it.run("status", "--wait", file, "--cluster", "staging")).status).toBe(0);
    expect(await admit("old")).toEqual([true, false]);
    const paused = await rollout("status", "--timeout", "1s");
    expect(paused).toMatchObject({
      status: 1,
      stdout: expect.stringMatching(/in wave 1 of 2, and waits for.*\n.*\n.*staging +1\/1\n.*0\/1/),
    });

    const watching = rollout("status");
    expect(await rollout("promote")).toMatchObject({
      status: 0,
      stdout: expect.stringContaining("promoted to wave 2"),
    });
    expect([(await watching).status, await admit("old")]).toEqual([0, [true, true]]);
    expect(await rollout("promote")).toMatchObject({
      status: 1,
      stdout: expect.stringContaining("no version of it is rolling out"),
    });
  });

  test("a halt stands, and each wave has its own version, after NATS has lost everything and a cluster its files", async () => {
    upload("old", "new");
    await expect.poll(() => admit("new")).toEqual([true, false]);
    expect((await rollout("halt", "--reason", "looks wrong", "--by", "ops")).status).toBe(0);
    await expect
      .poll(async () => (await it.run("events", "--since", "1m", "--type", "halted")).stdout)
      .toContain("by ops: looks wrong");
    const kept = () => readdirSync(it.hub.folder.path("archive/rollouts"), { recursive: true }).join();
    const { generation } = (await rollout("status", "-o", "json")).json().files[0];
    await expect.poll(kept).toContain(`${generation}.json`);

    await it.prod.processes.stop("clusterAgent");
    const secrets = { ...resources.secrets, namespace: "hallpass" };
    const names = [];
    await it.prod.api.list({ resource: secrets }, ({ metadata }) => names.push(metadata.name));
    for (const name of names.filter((name) => name.startsWith("hallpass-file-")))
      await it.prod.api.delete(secrets, name);
    await it.hub.processes.stop("nats");
    rmSync(it.hub.folder.path("nats/jetstream"), { recursive: true });
    it.hub.processes.start("nats");
    it.prod.processes.start("clusterAgent");

    await expect.poll(() => admit("old").catch(() => [])).toEqual([true, true]);
    await expect
      .poll(() => standing().catch(() => undefined))
      .toMatchObject({ state: "halted", by: "ops", waves: [{ updated: 1 }, { updated: 0 }] });
    expect(await admit("new")).toEqual([true, false]);
  });

  test("an undo takes the first wave back with no worker, and the bucket's version stays undone", async () => {
    await it.hub.processes.stop("worker");
    expect(await rollout("undo")).toMatchObject({ status: 0, stdout: expect.stringContaining("every wave goes back") });
    await expect.poll(() => admit("new")).toEqual([false, false]);
    it.hub.processes.start("worker");
    expect((await rollout("status")).status).toBe(0);
    expect(await it.run("status", "--wait", upload("old", "new"))).toMatchObject({
      status: 1,
      stdout: expect.stringContaining("was undone"),
    });
  });

  test("a version that would refuse a later wave's idle CronJob halts by itself, and is promoted only by force", async () => {
    await it.prod.create(cronJob("nightly"));
    const file = upload("new");
    const objection = "prod objects: the new version would refuse CronJob tools/nightly";
    expect(await it.run("status", "--wait", file)).toMatchObject({
      status: 1,
      stdout: expect.stringContaining(objection),
    });
    expect(await rollout("promote")).toMatchObject({ status: 1, stdout: expect.stringContaining("add --force") });
    await expect.poll(() => admit("old")).toEqual([false, true]);

    expect((await rollout("promote", "--force")).status).toBe(0);
    const held = await it.run("status", "--wait", file, "-o", "json");
    expect([held.status, held.json()]).toMatchObject([
      1,
      { outcome: "held", holds: [{ cluster: "prod", cause: "replaced" }] },
    ]);
    expect((await it.run("status", "--wait", file, "--allow-holds")).status).toBe(0);
  });

  test("the old version then serves that CronJob alone, until the hold is released", async () => {
    const edited = { ...cronJob("nightly") };
    edited.spec.jobTemplate.spec.template.metadata.labels = { edited: "true" };
    const mayEdit = () =>
      it.prod.create(edited).then(
        () => true,
        (error) => !error.message.includes("denied the request"),
      );
    expect([await admit("new"), await admit("old"), await it.prod.admits(cronJob("other"))]).toEqual([
      [true, true],
      [false, false],
      false,
    ]);
    expect(await mayEdit()).toBe(true);
    expect(await it.run("holds", "list")).toMatchObject({
      status: 0,
      stdout: expect.stringContaining("For CronJob tools/nightly"),
    });

    expect((await it.run("holds", "release")).status).toBe(2);
    expect((await it.run("holds", "release", "other.yaml")).status).toBe(1);
    expect(await it.run("holds", "release", path, "--reason", "retired")).toMatchObject({
      status: 0,
      stdout: expect.stringContaining("Released 1 hold"),
    });
    edited.spec.jobTemplate.spec.template.metadata.labels = { edited: "again" };
    await expect.poll(mayEdit).toBe(false);
  });

  test("a revocation waits for no wave", async () => {
    upload("new", "newer");
    await expect.poll(() => admit("newer")).toEqual([true, false]);
    expect((await it.run("revoke", "agent", "--reason", "test", "--timeout", "30s")).status).toBe(0);
    expect(await admit("new")).toEqual([false, false]);
  });

  test("a file that no cluster asks for is no success", async () => {
    const file = it.hub.folder.write("bucket/stray.yaml", yaml(allowlist({ name: "stray" })));
    expect(await it.run("status", "--wait", file, "--timeout", "3s")).toMatchObject({
      status: 1,
      stdout: expect.stringContaining("none asks for it"),
    });
  });
});
