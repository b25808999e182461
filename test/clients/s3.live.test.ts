import { once } from "node:events";
import { createServer } from "node:http";
import { PutBucketVersioningCommand } from "@aws-sdk/client-s3";
import pMap from "p-map";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { S3Bucket } from "../../clients/buckets/s3.ts";
import { startMinio } from "../support/minio.ts";
import { describeWith } from "../support/needs.ts";
import { testWorkspace } from "../support/workspace.ts";

describeWith(["minio"], "the S3 source, on MinIO", () => {
  const workspace = testWorkspace();
  let minio;
  const open = (url, endpoint = minio.endpoint, silenceMs?) => new S3Bucket({ name: "s", url, endpoint }, silenceMs);
  beforeAll(async () => {
    minio = await startMinio(workspace);
  });
  afterAll(() => workspace.close());

  test("read, version and list agree, below a prefix and whatever the key", async () => {
    const files = await minio.createBucket("keys");
    const path = "a b+c/100%é&<>.yaml";
    await files.put(`team/${path}`, "content");
    await files.put("team-2/other.yaml", "x");
    const bucket = open("s3://keys/team");

    const { bytes, version } = await bucket.read(path, 3);

    expect([String(bytes), await bucket.version(path), await bucket.list()]).toEqual([
      "cont",
      version,
      new Map([[path, version]]),
    ]);
    expect([await bucket.startingWith(path.slice(0, -2)), await bucket.startingWith("b")]).toEqual([
      new Map([[path, version]]),
      new Map(),
    ]);
    expect([await bucket.read("absent.yaml", 1), await bucket.version("absent.yaml")]).toEqual([undefined, undefined]);
  });

  test("on a versioned bucket it sees only the current version", async () => {
    const files = await minio.createBucket("versioned");
    await minio.client.send(
      new PutBucketVersioningCommand({ Bucket: "versioned", VersioningConfiguration: { Status: "Enabled" } }),
    );
    const [old, current] = [await files.put("a.yaml", "old"), await files.put("a.yaml", "new")];
    const bucket = open("s3://versioned");

    await files.delete("a.yaml", old.VersionId);
    expect((await bucket.read("a.yaml", 9)).versionId).toBe(current.VersionId);
    await files.delete("a.yaml");
    expect([await bucket.read("a.yaml", 9), await bucket.version("a.yaml")]).toEqual([undefined, undefined]);
  });

  test("a listing takes every page, and throws if one fails", async () => {
    const files = await minio.createBucket("pages");
    await pMap(Array(1001).keys(), (at) => files.put(`${at}.yaml`, "x"), { concurrency: 16 });
    expect((await open("s3://pages").list()).size).toBe(1001);
    expect((await open("s3://pages").list(() => true)).size).toBe(1);

    const contents = "<Contents><Key>a.yaml</Key><ETag>e</ETag></Contents>";
    const firstPage = `<ListBucketResult><IsTruncated>true</IsTruncated><NextContinuationToken>t</NextContinuationToken>${contents}</ListBucketResult>`;
    const flaky = createServer(({ url }, response) =>
      url.includes("continuation-token") ? response.writeHead(403).end() : response.end(firstPage),
    );
    await once(flaky.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void flaky.close());
    await expect(open("s3://pages", `http://127.0.0.1:${flaky.address().port}`).list()).rejects.toThrow("s3://pages/");
  });

  async function expectNoAnswer(bucket) {
    for (const attempt of [() => bucket.read("a.yaml", 1), () => bucket.version("a.yaml"), () => bucket.list()]) {
      await expect(attempt()).rejects.toMatchObject({ code: "unavailable" });
    }
  }

  test("a missing bucket is not a deleted file", () => expectNoAnswer(open("s3://missing")));

  test("nor is a refusal", async () => {
    vi.stubEnv("AWS_SECRET_ACCESS_KEY", "wrong");
    onTestFinished(() => void vi.unstubAllEnvs());
    await expectNoAnswer(open("s3://keys"));
  });

  test("nor is a server that falls silent in the middle of a file", async () => {
    const stalled = createServer((_, response) =>
      response.writeHead(200, { etag: "e", "content-length": 9 }).write("x"),
    );
    await once(stalled.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => stalled.close().closeAllConnections());
    await expect(
      open("s3://keys", `http://127.0.0.1:${stalled.address().port}`, 200).read("a.yaml", 99),
    ).rejects.toMatchObject({ code: "unavailable" });
  });

  test("nor is an outage", async () => {
    await workspace.processes.stop("minio");
    await expectNoAnswer(open("s3://keys"));
  });
});
