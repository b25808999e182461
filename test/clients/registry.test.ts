import { chmodSync } from "node:fs";
import { afterAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { silentLog } from "../../clients/logs/silent.ts";
import { readDockerConfig } from "../../clients/registry/credentials.ts";
import { refuseUnsafe } from "../../clients/registry/http.ts";
import { Registry } from "../../clients/registry/registry.ts";
import { originOf } from "../../clients/registry/session.ts";
import { attempt } from "../../functions/hosts/attempt.ts";
import { sha256 } from "../../rules/catalog/keys.ts";
import { repositoryOf } from "../../rules/images/repository.ts";
import { limits } from "../../schemas/limits.ts";
import { serve } from "../support/http.ts";
import { Scratch } from "../support/scratch.ts";

const scratch = new Scratch();
afterAll(() => scratch.remove());

const manifest = JSON.stringify({ schemaVersion: 2, layers: [] });
const digest = `sha256:${sha256(manifest)}`;
const basic = `Basic ${btoa("user:p:ss")}`;
const open = (host, config = { auths: { [`https://${host}/v1/`]: { auth: btoa("user:p:ss") } } }) =>
  new Registry({ host, dockerConfig: scratch.write("config.json", JSON.stringify(config)) });
const ask = (server, config?) => open(server.host, config).manifest("team/a", digest);

async function withTokens(realm: string) {
  const challenge = `Bearer realm="${realm}",service="svc",scope="repository:team/a:pull,push"`;
  return serve(({ headers }) =>
    headers.authorization === "Bearer granted" ? [200, manifest] : [401, "", { "www-authenticate": challenge }],
  );
}

describe("authentication", () => {
  test.each(["token", "access_token"])("a scope keeps its commas, and the reply may have %s", async (field) => {
    const tokens = await serve(() => [200, { [field]: "granted" }]);
    const registry = open((await withTokens(`${tokens.url}/auth`)).host);
    for (const _ of [1, 2]) expect((await registry.manifest("team/a", digest)).digest).toBe(digest);
    expect(
      tokens.seen.map(({ url, headers }) => [Object.fromEntries(url.searchParams), headers.authorization]),
    ).toEqual([[{ service: "svc", scope: "repository:team/a:pull,push" }, basic]]);
  });

  test("an identity token is posted", async () => {
    const tokens = await serve(() => [200, { access_token: "granted" }]);
    const server = await withTokens(tokens.url);
    await ask(server, { auths: { [server.host]: { identitytoken: "secret" } } });
    expect(new URLSearchParams(String(tokens.seen[0].body)).get("refresh_token")).toBe("secret");
  });

  test("a credential helper is asked", async () => {
    chmodSync(
      scratch.write("bin/docker-credential-fake", `#!/bin/sh\necho '{"Username":"user","Secret":"p:ss"}'\n`),
      0o755,
    );
    vi.stubEnv("PATH", scratch.path("bin"));
    onTestFinished(() => void vi.unstubAllEnvs());
    const server = await serve(({ headers }) =>
      headers.authorization === basic ? [200, manifest] : [401, "", { "www-authenticate": "Basic" }],
    );
    expect((await ask(server, { credsStore: "fake" })).digest).toBe(digest);
  });

  test("another registry's credentials are not offered", async () => {
    const server = await serve(() => [401, "", { "www-authenticate": "Basic" }]);
    await expect(ask(server, { auths: { "other.invalid": { auth: btoa("a:b") } } })).rejects.toMatchObject({
      code: "untrusted",
    });
    expect(server.seen.map(({ headers }) => headers.authorization)).toEqual([undefined]);
  });

  test("Authorization is dropped on a redirect to another host, whose own challenge is not answered", async () => {
    const storage = await serve(({ url }) =>
      url.pathname === "/blob" ? [200, manifest] : [401, "", { "www-authenticate": "Basic" }],
    );
    const server = await serve(({ headers, url }) =>
      headers.authorization
        ? [307, "", { location: `${storage.url}/${url.pathname.includes("blobs") ? "blob" : "other"}` }]
        : [401, "", { "www-authenticate": "Basic" }],
    );
    const registry = open(server.host);
    expect(String(await registry.blob("team/a", digest))).toBe(manifest);
    await expect(registry.manifest("team/a", digest)).rejects.toThrow("answered 401");
    expect(storage.seen.map(({ headers }) => headers.authorization)).toEqual([undefined, undefined]);
  });

  test("a damaged Docker config is named, and not quoted", async () => {
    const reading = readDockerConfig(scratch.write("broken.json", '{"auths": hunter2'));
    await expect(reading).rejects.toThrow(/^\S+broken.json is not a Docker config.json. Write it with docker login.$/);
  });
});

describe("hosts", () => {
  test.each([
    ["http://auth.example.com/", true, false],
    ["http://localhost.example.com/", true, false],
    ["file:///etc/passwd", true, false],
    ["https://127.0.0.1/", false, false],
    ["https://localhost./", false, false],
    ["https://[::ffff:127.0.0.1]/", false, false],
    ["https://0.0.0.0/", false, false],
    ["https://169.254.0.1/", false, false],
    ["http://localhost:5000/", true, true],
    ["https://auth.example.com/", false, true],
  ])("may %s be asked, by way of a registry on loopback (%s)? %s", (url, isLoopback, isSafe) => {
    const check = expect(() => refuseUnsafe(new URL(url), { isLoopback }));
    (isSafe ? check.not : check).toThrow("not safe to ask");
  });

  test("docker.io is served by registry-1, and localhost is a host", () => {
    expect(originOf("docker.io").href).toBe("https://registry-1.docker.io/");
    const images = ["nginx", "index.docker.io/a/b", "localhost/a", "Example.com:443/a", "team/a", "example.com/a/../b"];
    expect(images.map((image) => repositoryOf(image)?.name)).toEqual([
      "docker.io/library/nginx",
      "docker.io/a/b",
      "localhost/a",
      "example.com/a",
      "docker.io/team/a",
      undefined,
    ]);
  });
});

describe("replies", () => {
  test("all four types are accepted, and the bytes are hashed whatever the header says", async () => {
    const server = await serve(() => [200, `${manifest} `, { "docker-content-digest": digest }]);
    await expect(ask(server)).rejects.toMatchObject({
      code: "invalid",
      message: expect.stringContaining("does not hash to"),
    });
    expect((await open(server.host).manifest("team/a", "v1")).digest).toBe(`sha256:${sha256(`${manifest} `)}`);
    expect(
      server.seen[0].headers.accept.match(/oci.image.(index|manifest)|docker.distribution.manifest.(list|v2)/g),
    ).toHaveLength(4);
  });

  test("a manifest over the limit is refused", async () => {
    const server = await serve(() => [200, manifest.padEnd(limits.registryManifestBytes + 1)]);
    await expect(open(server.host).manifest("team/a", "v1")).rejects.toThrow("limit of 4 MiB");
  });

  test.each([429, 500, 502, 503])("%i means try later", async (status) => {
    await expect(ask(await serve(() => [status]))).rejects.toMatchObject({ code: "unavailable" });
  });

  test.each([
    [404, "404 page not found", "text/plain"],
    [200, "<h1>Back soon</h1>", "text/html"],
  ])("so does an ingress's own %i", async (status, page, type) => {
    await expect(ask(await serve(() => [status, page, { "content-type": type }]))).rejects.toMatchObject({
      code: "unavailable",
    });
  });

  test("a short Retry-After is waited out", async () => {
    const server = await serve(() => (server.seen.length === 1 ? [429, "", { "retry-after": "0" }] : [200, manifest]));
    expect((await ask(server)).digest).toBe(digest);
  });

  test("but only twice, and not at all where the registry names no time", async () => {
    const [busy, down] = [await serve(() => [429, "", { "retry-after": "0" }]), await serve(() => [503])];
    for (const server of [busy, down]) await expect(ask(server)).rejects.toMatchObject({ code: "unavailable" });
    expect([busy.seen.length, down.seen.length]).toEqual([3, 1]);
  });

  test("a long one keeps us away, and sets when the message comes again", async () => {
    const server = await serve(() => [429, "", { "retry-after": "120" }]);
    const registry = open(server.host);
    const fn = { name: "f", on: {}, run: () => registry.manifest("team/a", digest) };
    const outcome = await attempt(fn, { attempt: 1 }, { config: { retryDelays: [1000] }, log: silentLog });
    expect(outcome).toEqual({ next: "retry", afterMs: 120_000 });
    await expect(registry.manifest("team/b", digest)).rejects.toThrow("answered 429");
    expect(server.seen).toHaveLength(1);
  });

  test("the referrers API is read page by page", async () => {
    const page = (digit) => ({ schemaVersion: 2, manifests: [{ digest: `sha256:${digit.repeat(64)}` }] });
    const server = await serve(({ url }) =>
      url.search ? [200, page("2")] : [200, page("1"), { link: `<${url.pathname}?last=1>; rel="next"` }],
    );
    expect((await open(server.host).referrers("team/a", digest)).map((it) => it.digest.at(-1))).toEqual(["1", "2"]);
  });
});
