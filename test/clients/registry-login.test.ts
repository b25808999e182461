import { afterAll, expect, test } from "vitest";
import { Registry } from "../../clients/registry/registry.ts";
import { sha256 } from "../../rules/catalog/keys.ts";
import { serve } from "../support/http.ts";
import { Scratch } from "../support/scratch.ts";

const scratch = new Scratch();
afterAll(() => scratch.remove());

const index = JSON.stringify({ schemaVersion: 2, manifests: [{ digest: `sha256:${"1".repeat(64)}` }] });
const digest = `sha256:${sha256(index)}`;

/** Stands in for ECR, after a first login: a challenge comes only with a request that has no credentials. */
async function ecr(refusal: number) {
  let valid = "first";
  const server = await serve(({ headers, url }) => {
    if (!headers.authorization) return [401, "", { "www-authenticate": 'Basic realm="ecr"' }];
    if (headers.authorization !== `Basic ${btoa(`AWS:${valid}`)}`) return [refusal];
    return url.pathname.includes("sha256-") ? [404] : [200, index];
  });
  const store = (password) =>
    scratch.write("config.json", JSON.stringify({ auths: { [server.host]: { username: "AWS", password } } }));
  const registry = new Registry({ host: server.host, dockerConfig: store(valid) });
  await registry.manifest("a", digest);
  server.seen.length = 0;
  valid = "second";
  return { registry, seen: server.seen, renew: () => store(valid) };
}

/** A registry whose logins can be counted. `answer` is given the number of the login that a request carries. */
async function withTokens(answer) {
  const tokens = await serve(() => [200, { token: String(tokens.seen.length) }]);
  const { host } = await serve(({ headers, url }) =>
    headers.authorization
      ? answer(Number(headers.authorization.split(" ")[1]), url.pathname)
      : [401, "", { "www-authenticate": `Bearer realm="${tokens.url}"` }],
  );
  return { registry: new Registry({ host }), logins: tokens.seen };
}

test.each([403, 400])("after a %i the credentials are read again, and then kept", async (status) => {
  const { registry, seen, renew } = await ecr(status);
  renew();
  for (const _ of [1, 2]) expect((await registry.manifest("a", digest)).digest).toBe(digest);
  expect(seen).toHaveLength(3);
});

test.each([403, 400])("a %i that outlasts a new login is believed, until the credentials change", async (status) => {
  const { registry, seen, renew } = await ecr(status);
  await expect(registry.manifest("a", digest)).rejects.toMatchObject({ code: "untrusted" });
  expect(seen).toHaveLength(2);
  renew();
  expect((await registry.manifest("a", digest)).digest).toBe(digest);
});

test("an expired token's 400 is not taken for a missing referrers API, even after a login that failed", async () => {
  const { registry, renew } = await ecr(400);
  await expect(registry.referrers("a", digest)).rejects.toMatchObject({ code: "untrusted" });
  renew();
  expect(await registry.referrers("a", digest)).toHaveLength(1);
});

test("a 403 straight after the first login costs no second one", async () => {
  const { registry, logins } = await withTokens(() => [403]);
  await expect(registry.manifest("a", digest)).rejects.toMatchObject({ code: "untrusted" });
  expect(logins).toHaveLength(1);
});

test("requests that are refused together share one login", async () => {
  let valid = 1;
  const { registry, logins } = await withTokens((login) => (login === valid ? [200, index] : [403]));
  const askMany = () => Promise.all(Array.from({ length: 20 }, () => registry.manifest("a", digest)));
  await askMany();
  valid = 2;
  expect((await askMany()).map((it) => it.digest)).toEqual(Array(20).fill(digest));
  expect(logins).toHaveLength(2);
});

test("a registry that always answers 400 for referrers costs one more login", async () => {
  const { registry, logins } = await withTokens((_, path) => (path.includes("referrers") ? [400] : [200, index]));
  await registry.manifest("a", digest);
  for (const _ of Array(10)) expect(await registry.referrers("a", digest)).toHaveLength(1);
  expect(logins).toHaveLength(2);
});

test("a 403 from the storage that a registry redirects to costs no login", async () => {
  const storage = await serve(() => [403]);
  const { registry, logins } = await withTokens(() => [307, "", { location: storage.url }]);
  for (const _ of [1, 2]) await expect(registry.blob("a", digest)).rejects.toThrow("answered 403");
  expect(logins).toHaveLength(1);
});
