import { expect, test } from "vitest";
import { openArchive, openBucket } from "../../clients/buckets/open.ts";
import { resolvePath } from "../../rules/catalog/paths.ts";
import { bucketProviders } from "../../schemas/config/bucket-providers.ts";
import { locationOf, sourceConfig } from "../../schemas/config/source-config.ts";

test.each(bucketProviders)("$title can be configured, named in a path and opened", async ({ scheme, login }) => {
  const written = { name: "main", url: `${scheme}://a-bucket/team`, endpoint: "http://127.0.0.1:1" };
  const source = sourceConfig.parse(written);
  expect(sourceConfig.safeParse({ ...written, credentials: "key.json" }).success).toBe(login === "file");
  expect(resolvePath(`${scheme}://a-bucket/team/a.yaml`, [locationOf(source)])).toMatchObject({
    selections: [{ source: "main", path: "a.yaml" }],
  });
  expect(await openBucket(source)).toHaveProperty("list");
  expect(await openArchive(source)).toHaveProperty("create");
});

test("a scheme that no provider has is refused", () => {
  expect(sourceConfig.safeParse({ name: "main", url: "ftp://a-bucket" }).success).toBe(false);
  expect(resolvePath("ftp://a-bucket/a.yaml", []).fault.message).toContain("has an unknown scheme");
});
