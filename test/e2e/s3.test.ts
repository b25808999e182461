import { afterAll, beforeAll, expect, test } from "vitest";
import { startCluster } from "../support/cluster.ts";
import { pipelineTarget, startMinio } from "../support/minio.ts";
import { cluster as clusterPrograms, describeWith } from "../support/needs.ts";
import { allowlist, pod, yaml } from "../support/objects.ts";

const file = (name) => yaml(allowlist({ name, entry: { image: name } }));

describeWith([...clusterPrograms, "minio"], "from MinIO to the API server", () => {
  let it: Awaited<ReturnType<typeof startCluster>>;
  let bucket;
  const admits = async (image) => (await it.denial(pod({ container: { image } }))) === undefined;

  beforeAll(async () => {
    it = await startCluster({
      async pipeline(workspace, nats) {
        const minio = await startMinio(workspace, pipelineTarget(nats));
        bucket = await minio.createBucket("allowlists", "PIPELINE");
        await bucket.put("approved/early.yaml", file("early"));
        // With reconcile a day away, only notifications can carry a later change.
        const sources = [{ name: "minio", url: "s3://allowlists", endpoint: minio.endpoint }];
        return { sources, approvedPaths: ["s3://allowlists/approved/*"], reconcileEvery: "7d" };
      },
    });
    await it.addNamespace("tools");
  });
  afterAll(() => it?.stop());

  test("a file that was there before the worker is found", async () => {
    await it.sync("all", ["s3://allowlists/approved/*"]);
    await it.ready("all");
    expect(await admits("early")).toBe(true);
  });

  test("notifications carry a put, an overwrite and a deletion, whatever the key", async () => {
    const key = "approved/a b+c/*>.é.YML";
    await bucket.put(key, file("first"));
    await expect.poll(() => admits("first")).toBe(true);
    await bucket.put(key, file("second"));
    await expect.poll(async () => [await admits("first"), await admits("second")]).toEqual([false, true]);

    await bucket.put(key, "");
    await expect
      .poll(() => it.files("all"))
      .toContainEqual(expect.objectContaining({ filePath: `s3://allowlists/${key}`, phase: "Stale" }));
    await bucket.delete(key);
    await expect.poll(() => admits("second")).toBe(false);
  });

  test("a bare key uses bucketName, and a path that is not approved is not installed", async () => {
    await bucket.put("other/a.yaml", file("unapproved"));
    await it.sync("named", ["approved/early.yaml", "other/a.yaml"], { bucketName: "allowlists", projectNumber: 1 });
    await expect
      .poll(() => it.files("named"))
      .toMatchObject([{ phase: "Installed" }, { lastError: expect.stringContaining("not approved") }]);
    expect(await admits("unapproved")).toBe(false);
  });
});
