import { readFileSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { secretNames } from "../../agents/cluster/state/secrets.ts";
import { systemClock } from "../../clients/control/clock.ts";
import { resources } from "../../clients/kubernetes/resources.ts";
import { silentLog } from "../../clients/logs/silent.ts";
import { Connection } from "../../clients/nats/connection.ts";
import { jetStreamCatalog } from "../../clients/nats/store.ts";
import { records } from "../../schemas/nats/records.ts";
import { startCluster } from "../support/cluster.ts";
import { hallpass, outputOf } from "../support/command.ts";
import { cluster as clusterPrograms, describeWith } from "../support/needs.ts";
import { allowlist, pod, synchronizer, yaml } from "../support/objects.ts";
import { makeKeys } from "../support/signing.ts";

const file = (name, image = name) => yaml(allowlist({ name, entry: { image } }));
const secrets = { ...resources.secrets, namespace: "hallpass" };

describeWith(clusterPrograms, "on a real API server", () => {
  let it: Awaited<ReturnType<typeof startCluster>>;
  const admits = async (image) => (await it.denial(pod({ container: { image } }))) === undefined;
  const owners = async (name) =>
    Object.keys((await it.view(name)).metadata.labels).flatMap(
      (label) => label.split("managed-by-synchronizer-")[1] ?? [],
    );

  /** Ready must mean admitted, so this does not poll for that. */
  async function install(name) {
    it.upload(`${name}.yaml`, file(name));
    await it.sync(name, [`${name}.yaml`]);
    await it.ready(name);
    expect(await admits(name)).toBe(true);
  }

  beforeAll(async () => {
    it = await startCluster({
      enforcement: { namespaces: { trial: { mode: "warn" } } },
      pipeline: async () => ({ alwaysInstall: ["always/*"], reconcileEvery: "1s" }),
    });
    for (const name of ["tools", "trial"]) await it.addNamespace(name);
  });
  afterAll(() => it?.stop());

  describe("a file", () => {
    test("is installed, updated and, once deleted, uninstalled", async () => {
      expect(await admits("cycle")).toBe(false);
      await install("cycle");
      expect(await it.status("cycle")).toMatchObject({
        conditions: [{ type: "Ready", reason: "SyncSuccessful" }],
        lastSyncAttempt: expect.any(String),
        managedAllowlistStatus: [
          { filePath: "cycle.yaml", generation: 1, phase: "Installed", lastSuccessfulSync: expect.any(String) },
        ],
      });

      it.upload("cycle.yaml", file("cycle", "cycle-2"));
      await expect.poll(() => it.files("cycle")).toMatchObject([{ generation: 2, phase: "Installed" }]);
      expect([await admits("cycle"), await admits("cycle-2")]).toEqual([false, true]);
      expect((await it.view("cycle")).matchingCriteria.containers[0].image).toBe("cycle-2");

      it.removeFile("cycle.yaml");
      await expect
        .poll(() => it.files("cycle"))
        .toMatchObject([{ phase: "Failed", lastError: expect.stringContaining("not found") }]);
      await expect.poll(() => admits("cycle-2")).toBe(false);
      expect(await it.view("cycle")).toBeUndefined();
    });

    test("is Stale while its newest upload is refused, and holds up no other", async () => {
      it.upload("dir/a.yaml", file("stale"));
      await it.sync("dir", ["dir/*"]);
      await it.ready("dir");

      it.upload("dir/a.yaml", file("stale").replace("hostPID", "hostPid"));
      it.upload("dir/b c.yaml", file("sibling"));
      it.upload("dir/huge.json", " ".repeat(600_000));

      await expect
        .poll(() => it.status("dir"))
        .toMatchObject({
          conditions: [
            {
              status: "False",
              reason: "SyncError",
              message: "some allowlists failed to sync: dir/a.yaml, dir/huge.json",
            },
          ],
          managedAllowlistStatus: [
            {
              phase: "Stale",
              lastError: "dir/a.yaml:25: matchingCriteria.hostPid: unknown field. Did you mean hostPID?",
            },
            { filePath: "dir/b c.yaml", phase: "Installed" },
            { phase: "Failed", lastError: expect.stringContaining("limit of 512 KiB") },
          ],
        });
      expect([await admits("stale"), await admits("sibling")]).toEqual([true, true]);

      it.upload("dir/a.yaml", file("stale"));
      it.removeFile("dir/huge.json");
      await it.ready("dir");
    });

    test("cannot take over another's name, and a pod that asks for a failed one is told", async () => {
      await install("owner");
      it.upload("thief.yaml", `${file("owner", "thief")}---\n${file("loot")}`);
      await it.sync("thief", ["thief.yaml"]);

      await expect
        .poll(() => it.files("thief"))
        .toMatchObject([{ phase: "Failed", lastError: expect.stringContaining("from bucket/owner.yaml") }]);
      expect([await admits("owner"), await admits("thief")]).toEqual([true, false]);
      const asking = pod({ metadata: { labels: { "cloud.google.com/matching-allowlist": "loot" } } });
      await expect.poll(() => it.denial(asking)).toContain("failed to install from thief.yaml");
    });

    test("below an always-installed path needs no synchronizer", async () => {
      it.upload("always/a.yaml", file("always"));
      await expect.poll(() => admits("always")).toBe(true);
    });
  });

  describe("a synchronizer", () => {
    test("shares a file with another, and it goes with the last", async () => {
      const long = `long-${"x".repeat(60)}`;
      await install("shared");
      await it.sync(long, ["gke://shared.yaml"]);
      await it.ready(long);
      expect(await owners("shared")).toEqual([expect.stringMatching(/^long-x+-[0-9a-f]{8}$/), "shared"]);

      await it.sync("shared", []);
      await it.ready("shared");
      expect([(await owners("shared")).length, await admits("shared")]).toEqual([1, true]);

      await it.sync(long, []);
      await expect.poll(() => admits("shared")).toBe(false);
      await expect.poll(() => it.view("shared")).toBeUndefined();
    });

    test("with a placeholder for its project number is refused by the CRD", async () => {
      const { stderr } = await it.kubectl(
        ["apply", "-f", "-"],
        yaml(synchronizer("s", [], { projectNumber: "PROJECT_NUMBER" })),
      );
      expect(stderr).toContain("spec.projectNumber");
    });

    test("is not Ready until every replica would admit", async () => {
      it.upload("patient.yaml", file("patient"));
      await expect.poll(() => readFileSync(it.processes.logOf("worker"), "utf8")).toContain("patient.yaml");
      await it.startReplica("second", "admission", { lease: "1m" });
      process.kill(it.processes.pids.second, "SIGSTOP");
      await it.sync("patient", ["patient.yaml"]);
      await expect.poll(() => admits("patient")).toBe(true);
      expect(await it.status("patient")).toBeUndefined();

      process.kill(it.processes.pids.second, "SIGCONT");
      await it.ready("patient");
      await it.processes.stop("second", "SIGTERM", 30_000);
    });
  });

  describe("a WorkloadAllowlist object", () => {
    // The garbage collector looks for new kinds as it starts, and then only every 30 s.
    beforeAll(async () => {
      await it.processes.stop("controllerManager");
      it.processes.start("controllerManager");
    });

    test.each(["background", "foreground"])("is installed again after a %s deletion", async (cascade) => {
      await install(cascade);
      const { uid } = (await it.view(cascade)).metadata;
      expect(
        await it.kubectl(["delete", "workloadallowlist", cascade, `--cascade=${cascade}`, "--wait=false"]),
      ).toMatchObject({ status: 0 });
      await expect.poll(async () => (await it.view(cascade))?.metadata.uid ?? uid, { timeout: 60_000 }).not.toBe(uid);
    });

    test("cannot be made or edited by hand", async () => {
      await install("view");
      const made = await it.kubectl(["apply", "-f", "-"], file("hand-made"));
      const edited = await it.kubectl([
        "patch",
        "workloadallowlist",
        "view",
        "--type=merge",
        '-p={"matchingCriteria":{"hostIPC":true}}',
      ]);
      for (const { stderr } of [made, edited]) expect(stderr).toContain("Upload the file to a source's bucket");
    });

    test("grants nothing even if one gets in, and an edit is undone", async () => {
      const asAgent = "--as=system:serviceaccount:hallpass:hallpass-cluster-agent";
      expect(await it.kubectl([asAgent, "create", "-f", "-"], file("smuggled"))).toMatchObject({ status: 0 });
      const edit = { ...(await it.view("view")), exemptions: ["edited"] };
      expect(await it.kubectl([asAgent, "replace", "-f", "-"], yaml(edit))).toMatchObject({ status: 0 });

      await expect.poll(async () => (await it.view("view")).exemptions).not.toContain("edited");
      expect(await admits("smuggled")).toBe(false);
    });

    test("is read by the command line as kubectl prints it", async () => {
      const { stdout } = await it.kubectl(["get", "workloadallowlists", "-o", "yaml", "--show-managed-fields"]);
      const dump = it.stack.workspace.folder.write("dump.yaml", stdout);
      expect(
        await hallpass(["check", "-", "--allowlist", dump], { input: yaml(pod({ container: { image: "view" } })) }),
      ).toMatchObject({ status: 0 });
    });
  });

  describe("admission", () => {
    test("warns in a warn namespace, and enforces in kube-system", async () => {
      const inNamespace = (namespace) =>
        it.kubectl(["create", "--dry-run=server", "-f", "-"], yaml(pod({ metadata: { namespace } })));
      expect(await inNamespace("trial")).toMatchObject({
        status: 0,
        stderr: expect.stringContaining("Warning: Pod trial/agent needs an allowlist"),
      });
      expect(await inNamespace("kube-system")).toMatchObject({
        status: 1,
        stderr: expect.stringContaining("needs an allowlist"),
      });
    });

    test("lets a pod whose allowlist has gone drop its finalizer, but not change its image", async () => {
      await install("orphan");
      await it.kubectl(
        ["create", "-f", "-"],
        yaml(pod({ metadata: { name: "orphan", finalizers: ["example.com/x"] }, container: { image: "orphan" } })),
      );
      await outputOf(
        hallpass(["revoke", "orphan", "--reason", "gone", "--timeout", "60s", "--dir", it.stack.workspace.folder.root]),
      );
      await expect.poll(() => admits("orphan")).toBe(false);

      expect((await it.kubectl(["-n", "tools", "set", "image", "pod/orphan", "main=orphan:2"])).stderr).toContain(
        "needs an allowlist",
      );
      expect(
        await it.kubectl(["-n", "tools", "patch", "pod/orphan", "--type=merge", '-p={"metadata":{"finalizers":null}}']),
      ).toMatchObject({ status: 0 });
      expect(await it.kubectl(["-n", "tools", "delete", "pod/orphan"])).toMatchObject({ status: 0 });
    });

    test("refuses a privileged ephemeral container on an ordinary pod", async () => {
      await it.kubectl(["create", "-f", "-"], yaml(pod({ hostPID: false, metadata: { name: "plain" } })));
      const { stderr } = await it.kubectl(["-n", "tools", "debug", "plain", "--image=busybox", "--profile=sysadmin"]);
      expect(stderr).toContain("[denied by autogke-disallow-privilege] ephemeralContainers[");
    });
  });

  describe("trust", () => {
    test("a forged catalog value or Secret grants nothing, and is repaired", async () => {
      await install("target");
      const target = { source: "bucket", path: "target.yaml" };
      const forged = makeKeys().entry({ ...target, generation: 2 ** 43, names: ["forged"] }).bytes;
      const forgedImage = allowlist().matchingCriteria.containers[0].image;
      const { natsUrl: url, natsCredentials: credentials } = it.stack.description;
      const connection = await Connection.open(
        { url, credentials },
        { name: "test", log: silentLog, signal: it.stack.workspace.signal },
      );
      const catalog = await jetStreamCatalog(connection);
      const key = records.entry.key(target);

      // The catalog keeps only a key's last value, so the worker could repair it before the agent has seen it.
      process.kill(it.processes.pids.worker, "SIGSTOP");
      try {
        await catalog.put(key, forged, (await catalog.get(key)).revision);
        await expect
          .poll(() => readFileSync(it.processes.logOf("clusterAgent"), "utf8"))
          .toContain("ignored a catalog value");
        expect([await admits("target"), await admits(forgedImage)]).toEqual([true, false]);
      } finally {
        process.kill(it.processes.pids.worker, "SIGCONT");
      }
      await expect.poll(async () => Buffer.compare((await catalog.get(key)).bytes, forged)).not.toBe(0);
      await connection.close();

      const record = Buffer.from(forged).toString("base64");
      await it.api.apply(secrets, { metadata: { name: secretNames.file(target) }, data: { record } });
      expect(await admits(forgedImage)).toBe(false);
      await expect.poll(async () => (await it.api.get(secrets, secretNames.file(target))).data.record).not.toBe(record);
      await expect.poll(() => admits("target")).toBe(true);
    });

    test("the agent stops by itself while the API server is silent", async () => {
      // It cannot give up its Leases, which the next agent must then wait out.
      await it.restartAgent({ intervals: { lease: "2s" } });
      const [{ apiServer }, { clusterAgent }] = [it.controlPlane.pids, it.processes.pids];
      process.kill(apiServer, "SIGSTOP");
      const ended = new Promise((resolve) => {
        it.processes.onExit = (_, message) => resolve(message);
      });
      process.kill(clusterAgent, "SIGTERM");
      const message = await Promise.race([ended, systemClock.sleep(20_000)]);
      process.kill(apiServer, "SIGCONT");
      expect(message).toContain("clusterAgent stopped (status 0)");
      await it.restartAgent({ intervals: { lease: "10s" } });
    });

    test("the agent recovers from a restart of the API server", async () => {
      await install("kept");
      await it.controlPlane.stop("apiServer", "SIGKILL");
      it.upload("kept.yaml", file("kept", "kept-3"));
      it.controlPlane.start("apiServer");
      await expect.poll(() => admits("kept-3"), { timeout: 60_000 }).toBe(true);
    });
  });
});
