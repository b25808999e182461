import { CreateBucketCommand, PutObjectCommand, S3Client } from "@aws-sdk/client-s3";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { S3Bucket } from "../../clients/buckets/s3.ts";
import { loopback } from "../../infra/processes/ports.ts";
import { startMinio } from "../support/minio.ts";
import { describeWith } from "../support/needs.ts";
import { startProxy, stayOnLoopback, stubProxyEnv } from "../support/proxy.ts";
import { testWorkspace } from "../support/workspace.ts";

describeWith(["minio"], "a bucket in another region, on MinIO", () => {
  const workspace = testWorkspace();
  let endpoint: string;
  beforeAll(async () => {
    vi.stubEnv("MINIO_SITE_REGION", "eu-west-1");
    ({ endpoint } = await startMinio(workspace));
    vi.unstubAllEnvs();
    const client = new S3Client({ endpoint, region: "eu-west-1", forcePathStyle: true });
    await client.send(new CreateBucketCommand({ Bucket: "files" }));
    await client.send(new PutObjectCommand({ Bucket: "files", Key: "a b+é.yaml", Body: "content" }));
  });
  afterAll(() => workspace.close());

  const open = (at: string) => new S3Bucket({ url: "s3://files", endpoint: at, region: "us-west-2" });

  test.each([
    ["GET", async (bucket) => String((await bucket.read("a b+é.yaml", 9)).bytes), "content"],
    ["GET of an absent file", (bucket) => bucket.read("absent.yaml", 9), undefined],
    ["HEAD", (bucket) => bucket.version("a b+é.yaml"), expect.stringMatching(/^\w{32}$/)],
    ["listing", (bucket) => bucket.pathsBelow("a"), ["a b+é.yaml"]],
    ["PUT", (bucket) => bucket.create(`new/${crypto.randomUUID()}`, Buffer.from("x")), true],
  ])("a %s finds it, also through a proxy, and only the first is sent twice", async (_, ask, expected) => {
    expect(await ask(open(endpoint))).toEqual(expected);

    stayOnLoopback();
    const proxy = await startProxy();
    stubProxyEnv({ HTTP_PROXY: proxy.url });
    const bucket = open(endpoint.replace(loopback, "minio.example.test"));
    expect([await ask(bucket), await ask(bucket)]).toEqual([expected, expected]);
    expect(proxy.seen).toHaveLength(3);
  });
});
