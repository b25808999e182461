import { readFileSync, rmSync } from "node:fs";
import { PutBucketVersioningCommand } from "@aws-sdk/client-s3";
import { afterAll, beforeAll, expect, test } from "vitest";
import { secretNames } from "../../agents/cluster/state/secrets.ts";
import { readFleetConfig, withFleet } from "../../cli/fleet/connect.ts";
import { resources } from "../../clients/kubernetes/resources.ts";
import { sha256 } from "../../rules/catalog/keys.ts";
import { unitMs } from "../../schemas/time.ts";
import { alertsFor } from "../support/alerts.ts";
import { quickResync, resourceOf, startCluster } from "../support/cluster.ts";
import { hallpass, outputOf } from "../support/command.ts";
import { pipelineTarget, startMinio } from "../support/minio.ts";
import { cluster as clusterPrograms, describeWith } from "../support/needs.ts";
import { allowlist, digest, pod, yaml } from "../support/objects.ts";
import { imageTools, registryPrograms, startRegistry } from "../support/registry.ts";

const list = (name, image = name, fields = {}) => allowlist({ name, entry: { image }, ...fields });
const named = (name, image = name) => pod({ metadata: { name }, container: { image } });

describeWith(
  [...clusterPrograms, "minio", "promtool", ...registryPrograms],
  "revoking, and deleting by mistake",
  () => {
    let it: Awaited<ReturnType<typeof startCluster>>;
    let [bucket, registry, minio, pinned] = [];

    const run = (...args) => hallpass([...args, "--dir", it.stack.workspace.folder.root]);
    const denial = (image) => it.denial(named("probe", image));
    const create = (object) => it.api.put(resourceOf(object), object);
    const phaseOf = async (path) => (await it.files("all"))?.find(({ filePath }) => filePath === path);
    const grantsAt = async (time) => (await run("status", "--at", time.toISOString(), "-o", "json")).json().grants;
    const moments = {};

    async function upload(path, ...documents) {
      await bucket.put(path, yaml(...documents));
      await outputOf(run("status", "--wait", path, "--timeout", "60s"));
    }

    /** What a kubelet would report. */
    function runAs(name, image, id) {
      const status = { containerStatuses: [{ name: "main", image, imageID: `${image.split(":")[0]}@${id}` }] };
      const patch = ["--subresource=status", "--type=merge", "-p", JSON.stringify({ status })];
      return outputOf(it.kubectl(["-n", "tools", "patch", `pod/${name}`, ...patch]));
    }

    beforeAll(async () => {
      it = await startCluster({
        intervals: quickResync,
        async pipeline(workspace, nats) {
          [minio, registry] = [await startMinio(workspace, pipelineTarget(nats)), await startRegistry(workspace)];
          bucket = await minio.createBucket("allowlists", "PIPELINE");
          await minio.createBucket("archive");
          await minio.client.send(
            new PutBucketVersioningCommand({ Bucket: "allowlists", VersioningConfiguration: { Status: "Enabled" } }),
          );
          pinned = `${registry.host}/agent@${await imageTools(workspace).push(`${registry.host}/agent:1`)}`;
          const { endpoint } = minio;
          return {
            sources: [{ name: "main", url: "s3://allowlists", endpoint, default: true }],
            registries: [{ host: registry.host }],
            archive: { url: "s3://archive", endpoint },
            reconcileEvery: "1s",
          };
        },
      });
      await it.addNamespace("tools");
      await it.sync("all", ["*"]);
    });
    afterAll(() => it?.stop());

    test("a decision names its requester and its upload, in its event and in the audit annotations", async () => {
      const text = yaml(
        list("agent", pinned),
        list("wide", "^wide|.*/agent$", {
          annotations: { "hallpass.io/service-accounts": "wide", "hallpass.io/namespaces": "tools" },
        }),
      );
      const { VersionId } = await bucket.put("agent.yaml", text);
      await it.ready("all");
      await it.addNamespace("tools", "wide");
      await create(named("lonely", pinned));
      await create(pod({ metadata: { name: "covered" }, serviceAccountName: "wide", container: { image: pinned } }));
      const grant = {
        allowlist: "agent",
        source: "main",
        path: "agent.yaml",
        sha256: sha256(text),
        bucketVersion: VersionId,
      };
      const events = async () =>
        (await run("events", "--since", "1h", "--type", "admitted", "-o", "json")).stdout.split("\n")[0];
      await expect
        .poll(async () => JSON.parse(await events()).data)
        .toMatchObject({ user: "admin", mode: "enforce", grants: [grant] });
      expect(
        (await it.review(named("probe", pinned), { username: "ci", groups: ["system:masters"] })).auditAnnotations,
      ).toEqual({
        requester: "ci",
        mode: "enforce",
        allowlist: "agent",
        sha256: grant.sha256,
        "bucket-version": VersionId,
        signer: "none",
      });
      await outputOf(run("status", "--wait", "agent.yaml"));
      moments.granted = new Date();
    });

    test("a revocation beats a Stale copy with the registry down, and says what still runs", async () => {
      await registry.stop();
      await bucket.put("agent.yaml", "kind: WorkloadAllowlist\nnonsense: 1");
      await expect.poll(() => phaseOf("agent.yaml")).toMatchObject({ phase: "Stale" });
      expect([await denial(pinned), await it.metric("sync_faulty_files")]).toEqual([undefined, 1]);

      const { status, stdout } = await run(
        "revoke",
        "agent",
        "--reason",
        "CVE-1\u001b[2J",
        "--by",
        "on-call",
        "--timeout",
        "60s",
      );
      expect([status, await denial(pinned)]).toEqual([
        0,
        expect.stringMatching(/the allowlist was revoked at \S+ \(CVE-1\\u001b/),
      ]);
      expect(stdout).toMatch(
        /2 pods still run:\n.*\n +local +tools +covered +wide\n +local +tools +lonely +-\nEvery cluster has confirmed.\n$/,
      );
      expect([await it.view("agent"), await it.metric("sync_revoked_pods")]).toEqual([undefined, 2]);
      moments.revoked = new Date();
    });

    test("it beats a new upload, and the loss of NATS's data, until it is lifted", async () => {
      await bucket.put("agent.yaml", yaml(list("agent"), list("other")));
      await expect.poll(() => denial("other")).toBeUndefined();
      expect(await denial("agent")).toContain("was revoked");

      const config = await readFleetConfig({ dir: it.stack.workspace.folder.root });
      const lostAt = Date.now();
      await expect
        .poll(() => withFleet(config, async (fleet) => (await fleet.read()).archive.ranAt))
        .toBeGreaterThan(lostAt);
      await it.processes.stop("nats");
      rmSync(it.stack.workspace.folder.path("nats/jetstream"), { recursive: true });
      it.processes.start("nats");
      await expect
        .poll(async () => (await run("status", "-o", "json")).json().revocations)
        .toMatchObject([{ target: "agent", kept: true, unconfirmed: [] }]);
      expect(await denial("agent")).toContain("was revoked");

      expect((await run("revoke", "agent", "--lift", "--timeout", "60s")).stdout).toContain(
        "Every cluster has confirmed",
      );
      expect(await denial("agent")).toBeUndefined();
    });

    test("the archive alone says what was in force before that loss", async () => {
      expect(await grantsAt(moments.granted)).toMatchObject([
        {
          allowlist: "agent",
          path: "agent.yaml",
          clusters: ["local"],
          document: { matchingCriteria: { containers: [{ image: pinned }] } },
        },
        { allowlist: "wide", clusters: ["local"] },
      ]);
      expect((await run("status", "--at", moments.revoked.toISOString())).stdout).toMatch(
        /CLUSTERS\nwide +main.agent.yaml .* local\nagent was revoked at \S+ by on-call/,
      );
      expect([await grantsAt(new Date(0)), (await run("status", "--at", "2999-01-01")).status]).toEqual([[], 2]);
    });

    test("an image is refused under every allowlist, with no worker running, and found where a tag runs it", async () => {
      await create(named("tagged", "agent:1"));
      await runAs("tagged", "agent:1", digest("b"));
      await it.processes.stop("worker");
      const { status, stdout } = await run("revoke", `agent@${digest("B")}`, "--reason", "backdoor", "--timeout", "1s");
      expect(status).toBe(1);
      expect(stdout).toMatch(/Not confirmed by local.*The revocation stands.*\nIt is not in the archive's bucket yet/);
      await expect
        .poll(() => denial(`agent@${digest("b")}`))
        .toContain("containers[main].image: the image was revoked");
      expect(await denial(`agent@${digest("c")}`)).toBeUndefined();
      it.processes.start("worker");
      await expect
        .poll(async () => (await run("status", "-o", "json")).json().revocations)
        .toMatchObject([{ kept: true, pods: [{ name: "tagged", admittedBy: [] }] }]);
    });

    test("a tag that leads to a revoked image is stopped, after its pods have gone, until the lifting", async () => {
      const [bad, good] = [digest("d"), digest("e")];
      const revoke = async (...args) => outputOf(run("revoke", ...args, "--timeout", "60s"));
      const stopped = async () => {
        const tags = ["seen", "typed", "later", "ordinary", "good"];
        const denials = await Promise.all(tags.map((tag) => denial(`shipper:${tag}`)));
        return tags.filter((_, at) => denials[at]);
      };
      await upload("shipper.yaml", list("shipper"));
      for (const name of ["seen", "later", "good"]) await create(named(name, `shipper:${name}`));
      await create(pod({ hostPID: false, metadata: { name: "ordinary" }, container: { image: "shipper:ordinary" } }));
      for (const [name, id] of Object.entries({ ordinary: bad, good, seen: bad }))
        await runAs(name, `shipper:${name}`, id);
      // Once the agent counts this pod, its watch has passed those statuses.
      await create(named("marker", "shipper"));
      await expect.poll(() => it.metric('allowlist_dependent_workloads{allowlist="shipper"}')).toBe(4);

      expect(await revoke(`shipper:typed@${bad}`, "--reason", "backdoor")).toMatch(
        /It also stops .*\n(.*\n)? +docker.io.library.shipper:typed\n(.*\n)*Every cluster has confirmed/,
      );
      expect(await stopped()).toEqual(["seen", "typed"]);
      expect(await denial("shipper:seen")).toMatch(
        new RegExp(
          `the tag docker.io/library/shipper:seen is known to lead to ${bad}, which was revoked .*another tag`,
        ),
      );
      expect(await denial(`shipper:seen@${good}`)).toBeUndefined();
      await expect
        .poll(
          async () => (await run("status", "-o", "json")).json().revocations.find(({ target }) => target === bad).tags,
        )
        .toEqual(["docker.io/library/shipper:seen", "docker.io/library/shipper:typed"]);

      // With no worker, only the cluster's own Secret can carry this tag over the restart.
      await it.processes.stop("worker");
      await runAs("later", "shipper:later", bad);
      for (const name of ["seen", "later", "good", "ordinary", "marker"]) await it.api.delete(resourceOf(pod()), name);
      await expect.poll(stopped).toEqual(["seen", "typed", "later"]);
      await it.restartAgent();
      expect(await stopped()).toEqual(["seen", "typed", "later"]);

      it.processes.start("worker");
      await revoke(bad, "--lift");
      expect(await stopped()).toEqual([]);
      const secret = await it.api.get({ ...resources.secrets, namespace: "hallpass" }, secretNames.revocation(bad));
      expect(Object.keys(secret.data)).toEqual(["record"]);
    });

    test("a cluster that was offline is named, and obeys on its return", async () => {
      await it.processes.stop("clusterAgent");
      const { status, json } = await run("revoke", "other", "--reason", "old", "--timeout", "1s", "-o", "json");
      expect([status, json().unconfirmed]).toMatchObject([1, [{ cluster: "local" }]]);
      await it.restartAgent();
      await expect.poll(() => denial("other")).toContain("was revoked");
    });

    test("the hash of a version that only a cluster still has is refused", async () => {
      const old = yaml(list("lagging"));
      await upload("lagging.yaml", list("lagging"));
      await it.processes.stop("clusterAgent");
      await bucket.put("lagging.yaml", yaml(list("lagging", "newer")));
      const files = async () => (await run("status", "-o", "json")).json().files;
      await expect
        .poll(async () => (await files()).find(({ path }) => path === "lagging.yaml").sha256)
        .not.toBe(sha256(old));
      expect(await run("revoke", `sha256:${sha256(old)}`, "--reason", "x")).toMatchObject({
        status: 2,
        stderr: expect.stringContaining("hallpass revoke lagging --reason x"),
      });
      await it.restartAgent();
    });

    test("a slip is pointed out, and nothing is revoked without a reason or the key", async () => {
      expect((await run("revoke", "agnet", "--reason", "x")).stderr).toContain("Did you mean agent?");
      const refusals = await Promise.all(
        [["agent"], ["a/b", "--reason", "x"], ["never", "--lift"], [`agent:-@${digest("f")}`, "--reason", "x"]].map(
          (args) => run("revoke", ...args),
        ),
      );
      const config = it.stack.workspace.folder.write(
        "keyless.yaml",
        readFileSync(it.stack.workspace.folder.path("hallpass.yaml"), "utf8").replace("pipeline.key", "absent.key"),
      );
      refusals.push(await hallpass(["revoke", "agent", "--reason", "x", "--config", config]));
      expect(await denial("agent")).toBeUndefined();
      expect(refusals).toMatchObject(
        ["--reason", "neither", "is not revoked", "no valid tag", "absent.key is not here"].map((words) => ({
          status: 2,
          stderr: expect.stringContaining(words),
        })),
      );
    });

    test("emptying the bucket leaves every running workload able to restart, and raises the alert", async () => {
      for (const name of ["cni", "csi", "idle"]) await upload(`${name}.yaml`, list(name));
      await create(named("untainted", "agent:2"));
      for (const name of ["cni", "csi"]) await create(named(name));
      // The agent looks at the pods that it knows of once, as a file goes.
      for (const name of ["cni", "csi"])
        await expect.poll(() => it.metric(`allowlist_dependent_workloads{allowlist="${name}"}`)).toBe(1);
      for (const name of ["agent", "cni", "csi", "idle"]) await bucket.delete(`${name}.yaml`);
      await expect.poll(() => denial("idle")).toContain("needs an allowlist");
      for (const name of ["cni", "csi"])
        await expect
          .poll(() => phaseOf(`${name}.yaml`))
          .toMatchObject({
            phase: "Stale",
            lastError: expect.stringContaining(`for Pod tools/${name}, since the file was deleted`),
          });

      for (const name of ["cni", "csi"]) await it.api.delete(resourceOf(pod()), name);
      await it.restartAgent();
      for (const [name, image] of [["cni"], ["csi"], ["untainted-again", "agent:2"]]) await create(named(name, image));
      await expect.poll(() => it.metric('sync_hold_seconds{file="main/cni.yaml"}')).toBeGreaterThan(86_000);
      expect(await alertsFor(await (await fetch(it.stack.description.metricsUrl)).text())).toContain(
        "HallpassFileHeld",
      );
      await expect
        .poll(async () => (await run("events", "--since", "1h", "--type", "held")).stdout)
        .toContain("local: main/cni.yaml is held until");
      await expect
        .poll(async () => (await run("status")).stdout)
        .toMatch(/cni.yaml +removed .*\n +local: stale, .*the file was deleted/);
    });

    test("an expiry is seen coming, with what depends on it", async () => {
      const expires = new Date(Date.now() + 20 * unitMs.d).toISOString();
      await upload("cni.yaml", list("cni", "cni", { annotations: { "hallpass.io/expires": expires } }));
      expect([await run("status", "--expiring", "14d"), await run("status", "--expiring", "30d")]).toMatchObject([
        { status: 0 },
        { status: 1, stdout: expect.stringMatching(/cni +expires .* main.cni.yaml/) },
      ]);
      expect(await it.metric('allowlist_dependent_workloads{allowlist="cni"}')).toBe(1);
      expect((await it.metric('allowlist_expiry_seconds{allowlist="cni"}')) / 86_400).toBeCloseTo(20, 1);
    });
  },
);
