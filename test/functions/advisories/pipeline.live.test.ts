import { randomBytes } from "node:crypto";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { Sender } from "../../../agents/cluster/runtime/sender.ts";
import { readAdvisories } from "../../../cli/inventory/advisories.ts";
import { systemClock } from "../../../clients/control/clock.ts";
import { jetStreamBus } from "../../../clients/nats/bus.ts";
import { jetStreamState } from "../../../clients/nats/store.ts";
import { bucketPlace } from "../../../functions/advisories/bucket-place.ts";
import { readPlace } from "../../../functions/advisories/files.ts";
import { generateSigningKey, reportKeyOf } from "../../../infra/keys/generate.ts";
import { startNats } from "../../../infra/local/services/nats-server.ts";
import { startPipeline } from "../../../infra/local/services/pipeline.ts";
import { signerFrom } from "../../../rules/catalog/keys.ts";
import { idOfBuild } from "../../../schemas/images/build.ts";
import { MiB } from "../../../schemas/limits.ts";
import { records } from "../../../schemas/nats/records.ts";
import { noProcesses } from "../../../schemas/records/inventory.ts";
import { advisoryFor, goBuild } from "../../support/advisories.ts";
import { hallpass } from "../../support/command.ts";
import { startMinio } from "../../support/minio.ts";
import { describeWith } from "../../support/needs.ts";
import { digest } from "../../support/objects.ts";
import { exportOf, startOsvExport } from "../../support/osv-export.ts";
import { testWorkspace } from "../../support/workspace.ts";
import { zipOf } from "../../support/zip.ts";

const always = (name) => advisoryFor(name, [{ introduced: "0" }]);

describeWith(["minio"], "advisories in a bucket", () => {
  const workspace = testWorkspace();
  let [bucket, endpoint] = [undefined, undefined];
  beforeAll(async () => {
    const minio = await startMinio(workspace);
    [bucket, endpoint] = [await minio.createBucket("osv"), minio.endpoint];
    await bucket.put("db/a.json", JSON.stringify(always("a")));
    await bucket.put("db/a.json.gz", "x");
    await bucket.put("db/Go/all.zip", exportOf("Go", "b"));
  });
  afterAll(() => workspace.close());

  async function known(path) {
    const advisories = await readAdvisories({ url: `s3://osv/${path}`, endpoint });
    return ["a", "b", "c"].filter((name) => advisories.about("Go", name).length > 0).join(" ");
  }

  test("a second look reads no object", async () => {
    const [place, index] = [await bucketPlace({ url: "s3://osv/db", endpoint }), new Map()];
    const read = vi.spyOn(place, "read");
    expect([await readPlace(place, index), await readPlace(place, index)]).toMatchObject([
      { length: 2 },
      { length: 2 },
    ]);
    expect(read.mock.calls.flat()).toEqual(["a.json", "Go/all.zip"]);
  });

  test("a zip is read in a folder or by its own URL, and again when it changes", async () => {
    expect([await known("db"), await known("db/Go/all.zip")]).toEqual(["a b", "b"]);
    await bucket.put("db/Go/all.zip", exportOf("Go", "c"));
    expect([await known("db"), await known("db/Go/all.zip")]).toEqual(["a c", "c"]);
    await expect(known("db/none.zip")).rejects.toThrow("s3://osv/db/none.zip: no such file");
  });

  test("a compressed object that has lost its twin is an error", async () => {
    await bucket.delete("db/a.json");
    await expect(known("db")).rejects.toThrow("s3://osv/db/a.json.gz is compressed");
  });
});

describeWith(["nats-server"], "a pipeline that refreshes its advisories", () => {
  const [workspace, key, cleanUps] = [testWorkspace(), generateSigningKey().privateKey, []];
  const build = goBuild("example.com/web", { "example.com/lib": "v1.0.0", "example.com/own": "v1.0.0" });
  const run = () => hallpass(["inventory", "--dir", workspace.folder.root, "--advisories"]);
  let [osv, connection] = [undefined, undefined];

  beforeAll(async () => {
    osv = await startOsvExport((cleanUp) => cleanUps.push(cleanUp));
    osv.replies.Go = [503];
    const nats = await startNats(workspace);
    workspace.folder.write("osv/a.json", JSON.stringify(always("example.com/own")));
    startPipeline(workspace, nats, {
      clusters: [{ name: "eu", reportKey: reportKeyOf(key) }],
      advisories: { folder: "osv", refreshEvery: "1s", refreshFrom: osv.url },
      reconcileEvery: "1s",
    });
    connection = await workspace.connect(nats.url, nats.pipelineCredentials);
  });
  afterAll(async () => {
    await workspace.close();
    for (const cleanUp of cleanUps) await cleanUp();
  });

  async function partsInNats() {
    const keys = new Set();
    for await (const { key } of (await jetStreamState(connection)).values(records.advisoryPart.filter("Go")))
      keys.add(key);
    return keys.size;
  }

  test("inventory has no answer before the first download, and then the pipeline's copy, through an outage", async () => {
    await expect.poll(run).toMatchObject({ status: 2, stderr: expect.stringMatching(/no copy .* answered 503/) });

    const placement = {
      namespace: "shop",
      pod: "web",
      owners: [],
      allowlists: [],
      container: "main",
      imageDigest: digest("a"),
    };
    const placements = [{ ...placement, builds: [idOfBuild(build)] }];
    const node = {
      node: "n",
      reportedAt: Date.now(),
      joinedAt: 1,
      part: 0,
      parts: 1,
      counters: noProcesses(),
      placements,
    };
    const bus = Promise.resolve(jetStreamBus(connection));
    await new Sender({ cluster: "eu", signer: signerFrom(key, "key"), bus, clock: systemClock }).send("inventory", {
      nodes: [node],
      builds: [build],
    });
    const large = { ...always("example.com/other"), summary: randomBytes(MiB).toString("base64") };
    osv.replies.Go = zipOf({ "a.json": large, "b.json": always("example.com/lib") });
    const both = expect.stringMatching(/affected, example.com.lib.*affected, example.com.own/s);
    await expect.poll(run).toMatchObject({ status: 1, stdout: both, stderr: "" });
    expect(await partsInNats()).toBe(3);

    osv.replies.Go = [503];
    const warning = expect.stringMatching(/the advisories for Go are as of 20.* answered 503/);
    await expect.poll(run).toMatchObject({ status: 1, stdout: both, stderr: warning });

    osv.replies.Go = exportOf("Go", "example.com/other");
    await expect.poll(async () => (await run()).stdout).not.toContain("example.com/lib");
    await expect.poll(partsInNats).toBe(1);
  });
});
