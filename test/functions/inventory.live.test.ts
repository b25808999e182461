import { afterAll, beforeAll, expect, test } from "vitest";
import { Sender } from "../../agents/cluster/runtime/sender.ts";
import { systemClock } from "../../clients/control/clock.ts";
import { jetStreamBus } from "../../clients/nats/bus.ts";
import { jetStreamState } from "../../clients/nats/store.ts";
import { countWaiting } from "../../clients/nats/streams.ts";
import { generateSigningKey, reportKeyOf } from "../../infra/keys/generate.ts";
import { startNats } from "../../infra/local/services/nats-server.ts";
import { startPipeline } from "../../infra/local/services/pipeline.ts";
import { signerFrom } from "../../rules/catalog/keys.ts";
import { idOfBuild } from "../../schemas/images/build.ts";
import { records } from "../../schemas/nats/records.ts";
import { nodeRetentionMs, noProcesses } from "../../schemas/records/inventory.ts";
import { advisoryFor, advisoryIn, cycloneDxErrors, functionsNamed, goBuild } from "../support/advisories.ts";
import { hallpass } from "../support/command.ts";
import { startMinio } from "../support/minio.ts";
import { describeWith } from "../support/needs.ts";
import { digest } from "../support/objects.ts";
import { testWorkspace } from "../support/workspace.ts";

const builds = {
  old: goBuild("example.com/old", { "golang.org/x/net": "v0.17.0" }),
  fresh: goBuild("example.com/\u001b[2Jfresh", { "golang.org/x/net": "v0.30.0" }),
};
const placed = (pod, build, more = {}) => ({
  namespace: "shop",
  pod,
  owners: [{ kind: "Deployment", name: pod.split("-")[0] }],
  allowlists: [],
  container: "main",
  imageDigest: digest("a"),
  builds: [idOfBuild(build)],
  ...more,
});

describeWith(["nats-server", "minio"], "the inventory", () => {
  const workspace = testWorkspace();
  const keys = { eu: generateSigningKey().privateKey, us: generateSigningKey().privateKey };
  const start = Date.now();
  let connection;

  const run = (...args) => hallpass(["inventory", "--dir", workspace.folder.root, ...args]);
  const found = async (...args) =>
    (await run("-o", "json", ...args))
      .json()
      .items.map(({ cluster, answer, pods }) => [cluster, ...pods.map(({ name }) => name), answer].join(" "));
  const part = (node, age, placements, more = {}) => ({
    node,
    reportedAt: start - age,
    joinedAt: 1,
    part: 0,
    parts: 1,
    counters: noProcesses(),
    placements,
    ...more,
  });
  async function send(cluster, nodes, builds = [], { signer = cluster, functions = undefined } = {}) {
    const bus = Promise.resolve(jetStreamBus(connection));
    await new Sender({ cluster, signer: signerFrom(keys[signer], "key"), bus, clock: systemClock }).send("inventory", {
      nodes,
      builds,
      functions,
    });
    await workspace.processes.waitUntil("worker", async () => (await countWaiting(connection)) === 0);
  }

  beforeAll(async () => {
    const [nats, minio] = [await startNats(workspace), await startMinio(workspace)];
    await (await minio.createBucket("osv")).put(
      "go/A-1.json",
      JSON.stringify(advisoryFor("golang.org/x/net", [{ introduced: "0" }, { fixed: "0.23.0" }])),
    );
    const clusters = Object.entries(keys).map(([name, key]) => ({ name, reportKey: reportKeyOf(key) }));
    startPipeline(workspace, nats, {
      clusters,
      advisories: { url: "s3://osv/go", endpoint: minio.endpoint },
      reconcileEvery: "7d",
    });
    connection = await workspace.connect(nats.url, nats.pipelineCredentials);
    await workspace.processes.waitUntil("worker", async () => (await run()).status === 0);
  });
  afterAll(() => workspace.close());

  test("an empty fleet says what to do first", async () => {
    expect((await run()).stderr).toContain("node.enabled=true");
    expect((await run("--advisories")).status).toBe(3);
  });

  test("stores each build once, and answers by cluster, namespace, allowlist, module and version", async () => {
    const { old, fresh } = builds;
    await send(
      "eu",
      [
        part("a.eu", 9, [placed("web-1", old), placed("cni", fresh, { namespace: "net", allowlists: ["cni"] })]),
        part("b", 9, [placed("web-2", old)]),
      ],
      [old, fresh],
    );
    const state = await jetStreamState(connection);
    const before = await state.get(records.build.key({ hash: idOfBuild(old) }));
    await send(
      "us",
      [
        part("a.eu", 9, [placed("web-3", old), placed("late", goBuild("unsent"))], {
          counters: { ...noProcesses(), unreadable: 1 },
        }),
      ],
      [old],
    );
    expect(await state.get(records.build.key({ hash: idOfBuild(old) }))).toEqual(before);

    expect(await found("--module", "golang.org/x/net", "--below", "0.23")).toEqual([
      "eu web-1 web-2 yes",
      "us late unknown",
      "us web-3 yes",
    ]);
    expect([await found("--cluster", "eu", "-n", "shop"), await found("--allowlist", "cni")]).toEqual([
      ["eu web-1 web-2 yes"],
      ["eu cni yes"],
    ]);
    const { stdout, stderr } = await run();
    expect(stdout).toMatch(
      /eu +shop +Deployment.web +main +2 +example.com.old +v1.0.0 +go1.22.0 +sha256:a{12} +20\d\d-/,
    );
    expect([stdout.includes("\u001b"), stderr]).toEqual([
      false,
      expect.stringContaining("could not be read on a.eu, in us"),
    ]);
  });

  test("matches advisories from a bucket, and exports valid CycloneDX", async () => {
    expect(await run("--advisories")).toMatchObject({
      status: 1,
      stdout: expect.stringContaining("A-1: affected, golang.org/x/net v0.17.0, fixed in 0.23.0"),
    });
    // A process that could not be read may be that allowlist's too.
    const clean = ["--advisories", "--allowlist", "cni"];
    expect([(await run(...clean)).status, (await run(...clean, "--cluster", "eu")).status]).toEqual([3, 0]);
    const bom = (await run("-o", "cyclonedx")).json();
    expect([cycloneDxErrors(bom), cycloneDxErrors({ ...bom, components: [{}] })]).toEqual([null, expect.any(Array)]);
    expect(bom.components.find(({ name }) => name === "example.com/old").properties).toHaveLength(2);
  });

  test("keeps a node's newest report, in whatever order and in however many parts, and takes none from another cluster", async () => {
    const [one, two] = ["one", "two"].map((name) => [placed(name, builds.old)]);
    await send("us", [
      part("a.eu", 5, two, { part: 1, parts: 2 }),
      part("a.eu", 5, one, { parts: 2 }),
      part("a.eu", 6, []),
    ]);
    await send("us", [part("a.eu", 1, [])], [], { signer: "eu" });
    expect(await found("--cluster", "us")).toEqual(["us one yes", "us two yes"]);
    await send("us", [part("a.eu", 4, one)]);
    expect(await found("--cluster", "us")).toEqual(["us one yes"]);
  });

  test("forgets a node that was deleted, whatever comes late, and one that has been silent for a day", async () => {
    const pods = [placed("one", builds.old)];
    await send("us", [part("a.eu", 2, [], { parts: 0 })]);
    await send("us", [part("a.eu", 3, pods), part("silent", nodeRetentionMs + 1, pods)]);
    expect(await found("--cluster", "us")).toEqual([]);
  });

  test("matches by function once a build's functions have come, and is uncertain until then", async () => {
    const functions = functionsNamed(["m.Used", ...Array.from({ length: 40_000 }, (_, at) => `other.F${at}`)]);
    const build = goBuild("example.com/lean", { m: "v1.0.0" }, { functions: functions.index });
    for (const name of ["Used", "Unused"])
      workspace.folder.write(`osv/${name}.json`, JSON.stringify(advisoryIn(name, "m", ["m", name])));
    async function verdicts() {
      const { status, stdout } = await run("--advisories", workspace.folder.path("osv"), "--cluster", "us");
      return [status, ...stdout.match(/\w+: (affected|uncertain)/g)];
    }
    await send("us", [part("c", 0, [placed("lean", build)])], [build]);
    await send("us", [], [], { functions: [functions.parts[0]] });
    expect(await verdicts()).toEqual([3, "Unused: uncertain", "Used: uncertain"]);
    await send("us", [], [], { functions: [functions.parts[1]] });
    expect(await verdicts()).toEqual([1, "Used: affected"]);
  });
});
