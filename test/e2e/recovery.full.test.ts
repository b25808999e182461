import { readFileSync, renameSync, rmSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { withConnection } from "../../cli/fleet/connect.ts";
import { systemClock } from "../../clients/control/clock.ts";
import { messageOf } from "../../schemas/errors.ts";
import { streams } from "../../schemas/nats/subjects.ts";
import { startCluster } from "../support/cluster.ts";
import { hallpass, outputOf } from "../support/command.ts";
import { cluster as clusterPrograms, describeWith } from "../support/needs.ts";
import { allowlist, pod, yaml } from "../support/objects.ts";

const file = (name, image = name) => yaml(allowlist({ name, entry: { image } }));

describeWith(clusterPrograms, "recovery from losing all of NATS's data", () => {
  let it: Awaited<ReturnType<typeof startCluster>>;
  const [ending, lapses] = [new AbortController(), []];
  let [probing, probes] = [undefined, 0];
  const admits = async (image) => (await it.review(pod({ container: { image } }))).allowed;
  const command = (...args) => outputOf(hallpass([...args, "--dir", it.stack.workspace.folder.root]));
  const path = (name: string) => it.stack.workspace.folder.path(name);
  const workerLog = () => readFileSync(it.processes.logOf("worker"), "utf8");

  beforeAll(async () => {
    it = await startCluster({ pipeline: async () => ({ reconcileEvery: "1s" }) });
    await it.addNamespace("tools");
    for (const name of ["kept", "changed", "deleted", "spoilt", "revoked"]) it.upload(`${name}.yaml`, file(name));
    await it.sync("all", ["*"]);
    await it.processes.waitUntil(
      "clusterAgent",
      async () => (await it.files("all"))?.filter(({ phase }) => phase === "Installed").length === 5,
    );
    await command("revoke", "revoked", "--reason", "stolen", "--timeout", "60s");
    await it.processes.waitUntil(
      "worker",
      async () => JSON.parse(await command("status", "-o", "json")).revocations[0].kept,
    );
  });
  afterAll(() => {
    ending.abort();
    return it?.stop();
  });

  test("while there is no NATS, and then an empty one, a restarted agent enforces what it had", async () => {
    for (const name of ["worker", "nats"]) await it.processes.stop(name);
    rmSync(path("nats/jetstream"), { recursive: true });
    it.removeFile("deleted.yaml");
    it.upload("changed.yaml", file("changed", "changed-2"));
    it.upload("spoilt.yaml", "[");
    it.upload("new.yaml", file("new"));
    await it.restartAgent();
    probing = (async () => {
      for (; !ending.signal.aborted; probes++, await systemClock.sleep(20))
        for (const [image, expected] of [
          ["kept", true],
          ["spoilt", true],
          ["revoked", false],
        ])
          if ((await admits(image)) !== expected) lapses.push(image);
    })();
    it.processes.start("nats");
    await expect
      .poll(() => readFileSync(it.processes.logOf("clusterAgent"), "utf8"))
      .toContain("cannot read the catalog");
    expect(await Promise.all(["changed", "deleted", "new"].map(admits))).toEqual([true, true, false]);
  });

  test("a new catalog that has no files yet, since the bucket is down, uninstalls nothing", async () => {
    renameSync(path("bucket"), path("away"));
    const before = workerLog().length;
    it.processes.start("worker");
    await expect
      .poll(() => command("status").catch(messageOf), { interval: 500 })
      .toMatch(/No file has been uploaded.*local +- +reporting/s);
    await expect.poll(() => workerLog().slice(before)).toMatch(/"function":"reconcile".*does not exist/);
    expect(await Promise.all(["changed", "deleted"].map(admits))).toEqual([true, true]);
  });

  test("the catalog is rebuilt from the bucket: the cluster takes its new entries, and loses only what was deleted", async () => {
    renameSync(path("away"), path("bucket"));
    await expect
      .poll(() => Promise.all(["changed", "changed-2", "deleted", "new"].map(admits)))
      .toEqual([false, true, false, true]);
    await expect
      .poll(() => it.files("all"))
      .toContainEqual(expect.objectContaining({ filePath: "spoilt.yaml", phase: "Stale" }));
  });

  test("the revocation is back in the catalog, and at no moment did it lapse or another file go", async () => {
    await expect
      .poll(async () => JSON.parse(await command("status", "-o", "json")).revocations, { interval: 500 })
      .toMatchObject([{ target: "revoked", reason: "stolen", unconfirmed: [] }]);
    ending.abort();
    await probing;
    expect([lapses, probes > 0]).toEqual([[], true]);
  });

  test("every stream that was made again has a bound", async () => {
    const { url, pipelineCredentials: credentials } = it.stack.nats;
    const all = await withConnection({ url, credentials }, async ({ nats }) =>
      (await nats.jetstreamManager()).streams.list().next(),
    );
    expect(
      all
        .filter(({ config }) => config.max_msgs > 0 || config.max_bytes > 0)
        .map(({ config }) => config.name)
        .sort(),
    ).toEqual(Object.values(streams).sort());
  });
});
