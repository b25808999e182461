import { afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import { S3Bucket } from "../../clients/buckets/s3.ts";
import { serve } from "../support/http.ts";

beforeEach(() => void vi.stubEnv("AWS_ACCESS_KEY_ID", "key").stubEnv("AWS_SECRET_ACCESS_KEY", "secret"));
afterEach(() => void vi.unstubAllEnvs());

const listing = "<ListBucketResult><IsTruncated>false</IsTruncated></ListBucketResult>";
const refusal = (status, code, region?) => [
  status,
  `<Error><Code>${code}</Code><Message>Not here.</Message></Error>`,
  region ? { "x-amz-bucket-region": region } : {},
];

/** Stands in for S3. `answer` is given the region that a request was signed for. */
async function standIn(answer) {
  const regions = [];
  const server = await serve(({ headers, url }) => {
    regions.push(headers.authorization.split("/")[2]);
    return answer(regions.at(-1)) ?? [200, url.searchParams.has("list-type") ? listing : "", { etag: "e" }];
  });
  return { regions, bucket: new S3Bucket({ url: "s3://files", endpoint: server.url, region: "us-east-1" }) };
}
const inIreland = (status, code) => (region) =>
  region === "eu-west-1" ? undefined : refusal(status, code, "eu-west-1");

describe.each([
  [301, "PermanentRedirect"],
  [307, "TemporaryRedirect"],
  [400, "AuthorizationHeaderMalformed"],
  [400, "IllegalLocationConstraintException"],
])("%i %s", (status, code) => {
  test.each([
    ["GET", async (bucket) => (await bucket.read("a", 9)).version, "e"],
    ["HEAD", (bucket) => bucket.version("a"), "e"],
    ["listing", (bucket) => bucket.list(), new Map()],
    ["PUT", (bucket) => bucket.create("a", Buffer.from("x")), true],
  ])("is followed for a %s, and remembered", async (_, ask, expected) => {
    const { bucket, regions } = await standIn(inIreland(status, code));
    expect([await ask(bucket), await ask(bucket)]).toEqual([expected, expected]);
    expect(regions).toEqual(["us-east-1", "eu-west-1", "eu-west-1"]);
  });
});

test("requests that are redirected together all arrive", async () => {
  const { bucket } = await standIn(inIreland(301, "PermanentRedirect"));
  expect(await Promise.all(["a", "b", "c"].map((path) => bucket.version(path)))).toEqual(["e", "e", "e"]);
});

test("an endpoint that serves another region is named as a setting to change", async () => {
  const { bucket } = await standIn(() => refusal(301, "PermanentRedirect", "eu-west-1"));
  for (const ask of [() => bucket.list(), () => bucket.version("a")])
    await expect(ask()).rejects.toThrow("The bucket is in eu-west-1: set `region` and `endpoint` for that region.");
});

test("a failure in the right region names that region", async () => {
  const { bucket } = await standIn((at) => inIreland(301, "PermanentRedirect")(at) ?? refusal(403, "AccessDenied"));
  await expect(bucket.list()).rejects.toThrow("AccessDenied: Not here. The bucket is in eu-west-1: set `region`");
});

test("regions that point to each other are not followed for ever", async () => {
  const { bucket, regions } = await standIn((at) => refusal(301, "PermanentRedirect", at === "a" ? "b" : "a"));
  await expect(bucket.list()).rejects.toMatchObject({ code: "unavailable" });
  expect(regions).toEqual(["us-east-1", "a"]);
});

test.each([undefined, "example.test/"])("a redirect whose region is %s is not followed", async (region) => {
  const { bucket, regions } = await standIn(() => refusal(301, "PermanentRedirect", region));
  await expect(bucket.list()).rejects.toThrow("The bucket is in another region: set `region`");
  expect(regions).toEqual(["us-east-1"]);
});

test("a 400 in the right region is not blamed on the region", async () => {
  const { bucket, regions } = await standIn(() => refusal(400, "InvalidArgument", "us-east-1"));
  await expect(bucket.list()).rejects.toThrow(/InvalidArgument: Not here\.$/);
  expect(regions).toEqual(["us-east-1"]);
});
