import { createHash } from "node:crypto";
import { once } from "node:events";
import { inspect } from "node:util";
import { request as googleRequest } from "gaxios";
import { afterAll, beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { lambdaInvoker } from "../../clients/aws/lambda.ts";
import { Secrets } from "../../clients/aws/secrets.ts";
import { GcsBucket } from "../../clients/buckets/gcs.ts";
import { S3Bucket } from "../../clients/buckets/s3.ts";
import { tunnelMs } from "../../clients/proxy/agent.ts";
import { Registry } from "../../clients/registry/registry.ts";
import { freePort, loopback } from "../../infra/processes/ports.ts";
import { startGcs } from "../support/gcs.ts";
import { serve } from "../support/http.ts";
import { behindTls, startProxy, stayOnLoopback, stubProxyEnv, trust } from "../support/proxy.ts";
import { Scratch } from "../support/scratch.ts";

const scratch = new Scratch();
afterAll(() => scratch.remove());

let dialled: string[];
beforeEach(() => {
  dialled = stayOnLoopback();
});

const manifest = JSON.stringify({ schemaVersion: 2, layers: [] });
const login = `Basic ${btoa("me:hunter2")}`;
const awsEnv = { AWS_ACCESS_KEY_ID: "key", AWS_SECRET_ACCESS_KEY: "secret", AWS_REGION: "us-east-1" };

async function useProxy(status?, env = {}) {
  const proxy = await startProxy(status);
  const url = `http://me:hunter2@${proxy.host}`;
  stubProxyEnv({ HTTPS_PROXY: url, HTTP_PROXY: url, AWS_MAX_ATTEMPTS: "1", ...awsEnv, ...env });
  return proxy;
}
const targets = (proxy) => [...new Set(proxy.seen.map(({ url }) => url))];
const failureOf = (attempt) => attempt.then(expect.unreachable, (error) => error);

async function gcsWithFile() {
  const gcs = await startGcs(onTestFinished);
  gcs.put("allowlists", "a.yaml", manifest);
  return gcs;
}
const s3 = (endpoint, more?) => new S3Bucket({ url: "s3://allowlists", endpoint, ...more });
const gs = (endpoint, more?) => new GcsBucket({ url: "gs://allowlists", endpoint, ...more });
const anyFile = () => serve(() => [200, manifest, { etag: "e" }]);
const textIn = async (bucket) => String((await bucket.read("a.yaml", 99)).bytes);

describe.each([
  {
    name: "a registry",
    start: anyFile,
    read: async ({ host }) => String(await new Registry({ host }).blob("a", digestOf(manifest))),
  },
  { name: "S3", start: anyFile, read: ({ url }) => textIn(s3(url)) },
  { name: "GCS", start: gcsWithFile, read: ({ url }) => textIn(gs(url)) },
])("$name", ({ start, read }) => {
  const remote = { host: "store.example.test", url: "https://store.example.test" };

  test("is read through one tunnel, and never sees the proxy's password", async () => {
    const [proxy, server] = [await useProxy(), await start()];
    const front = await behindTls(server, remote.host);
    trust(front);
    expect([await read(front), await read(front)]).toEqual([manifest, manifest]);
    expect(proxy.seen).toEqual([{ method: "CONNECT", url: front.host, login }]);
    expect(server.seen.map(({ headers }) => headers["proxy-authorization"])).toEqual([undefined, undefined]);
  });

  test("is refused in the tunnel if nobody vouches for its certificate", async () => {
    await useProxy();
    await expect(read(await behindTls(await start(), remote.host))).rejects.toThrow("self-signed certificate");
  });

  test("on loopback is read directly", async () => {
    const proxy = await useProxy(502);
    expect([await read(await start()), proxy.seen]).toEqual([manifest, []]);
  });

  test("does not go to the proxy if NO_PROXY has its domain", async () => {
    const proxy = await useProxy(502, { no_proxy: "example.test:443" });
    await expect(read(remote)).rejects.toThrow("dialled directly");
    expect([dialled, proxy.seen]).toEqual([[remote.host], []]);
  });

  test.each([403, 404, 407, 502])("takes a proxy's %i for an outage of the proxy", async (status) => {
    const proxy = await useProxy(status);
    const error = await failureOf(read(remote));
    expect(error).toMatchObject({
      code: "unavailable",
      message: expect.stringContaining(`the proxy ${proxy.url} answered ${status}`),
    });
    expect(inspect(error, { depth: 20 })).not.toMatch(new RegExp(`hunter2|${login}`));
  });

  test("does not follow a proxy's redirect", async () => {
    const proxy = await useProxy(302);
    await expect(read(remote)).rejects.toThrow(`the proxy ${proxy.url}`);
  });

  test("names a proxy that is down", async () => {
    const host = `${loopback}:${await freePort()}`;
    await useProxy(502, { HTTPS_PROXY: `me:hunter2@${host}` });
    await expect(read(remote)).rejects.toThrow(`the proxy http://${host} failed: connect ECONNREFUSED`);
  });

  test("is not dialled directly when the proxy's address is unusable", async () => {
    await useProxy(502, { HTTPS_PROXY: `socks5://${loopback}:1` });
    await expect(read(remote)).rejects.toThrow("HTTPS_PROXY is not the address of an HTTP proxy");
    expect(dialled).toEqual([]);
  });
});

function digestOf(text: string) {
  return `sha256:${createHash("sha256").update(text).digest("hex")}`;
}

describe("registries", () => {
  const ask = (front, ...others) =>
    new Registry({ host: front.host, ca: [front, ...others].map((it) => it.certificate) }).manifest("a", "v1");

  test("the token service and the storage are reached through the proxy, with the registry's own ca", async () => {
    const proxy = await useProxy();
    const tokens = await behindTls(await serve(() => [200, { token: "granted" }]), "auth.example.test");
    const storage = await behindTls(await anyFile(), "storage.example.test");
    const server = await serve(({ headers }) =>
      headers.authorization
        ? [307, "", { location: storage.url }]
        : [401, "", { "www-authenticate": `Bearer realm="${tokens.url}"` }],
    );
    const front = await behindTls(server, "registry.example.test");
    expect((await ask(front, tokens, storage)).digest).toBe(digestOf(manifest));
    expect(targets(proxy)).toEqual([front.host, tokens.host, storage.host]);
  });

  test("one registry's ca does not serve another through a pooled tunnel", async () => {
    await useProxy();
    const front = await behindTls(await anyFile(), "registry.example.test");
    await ask(front);
    await expect(new Registry({ host: front.host }).manifest("a", "v1")).rejects.toThrow("self-signed certificate");
  });

  test("a redirect to this machine or to plain HTTP is still refused", async () => {
    await useProxy();
    const inside = await anyFile();
    for (const location of [inside.url, inside.url.replace(loopback, "storage.example.test")]) {
      const front = await behindTls(await serve(() => [307, "", { location }]), "registry.example.test");
      await expect(ask(front)).rejects.toThrow("not safe to ask");
    }
    expect(inside.seen).toEqual([]);
  });

  test("the certificate of a registry at an IP address must be for that address", async () => {
    await useProxy();
    const server = await anyFile();
    expect((await ask(await behindTls(server, "192.0.2.1"))).digest).toBe(digestOf(manifest));
    await expect(ask(await behindTls(server, "192.0.2.1", "localhost"))).rejects.toThrow("does not match");
  });

  test("a proxy may speak TLS itself", async () => {
    const proxy = await useProxy();
    const secure = await behindTls(proxy, loopback);
    const front = await behindTls(await anyFile(), "registry.example.test");
    vi.stubEnv("HTTPS_PROXY", secure.url);
    await expect(ask(front)).rejects.toThrow(`the proxy ${secure.url} failed: self-signed certificate`);
    trust(secure, front);
    expect((await ask(front)).digest).toBe(digestOf(manifest));
  });

  test("a proxy that never answers is given up on", async () => {
    const proxy = await useProxy("none");
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
    onTestFinished(() => void vi.useRealTimers());
    const failure = failureOf(new Registry({ host: "registry.example.test" }).manifest("a", "v1"));
    await once(proxy.server, "connect");
    vi.advanceTimersByTime(tunnelMs);
    expect((await failure).message).toContain(`the proxy ${proxy.url} failed: it did not answer in time`);
  });
});

describe.each([
  { name: "S3", start: anyFile, open: s3 },
  { name: "GCS", start: gcsWithFile, open: gs },
])("$name at a plain HTTP endpoint", ({ start, open }) => {
  test("is read and written through HTTP_PROXY, without a tunnel", async () => {
    const [proxy, server] = [await useProxy(), await start()];
    const bucket = open(server.url.replace(loopback, "store.example.test"));
    expect([await textIn(bucket), await bucket.create("b.yaml", Buffer.from("new"))]).toEqual([manifest, true]);
    expect(String(server.seen[1].body)).toContain("new");
    const forwarded = expect.objectContaining({ url: expect.stringMatching(/^http:\/\/store.example.test:/), login });
    expect(proxy.seen).toEqual([forwarded, forwarded]);
  });

  test("names a proxy that wants a password", async () => {
    const proxy = await useProxy(407);
    await expect(textIn(open("http://store.example.test"))).rejects.toThrow(`the proxy ${proxy.url} answered 407`);
  });
});

describe("AWS", () => {
  const noKeys = { AWS_ACCESS_KEY_ID: undefined, AWS_SECRET_ACCESS_KEY: undefined };
  async function service(reply, env = {}) {
    const front = await behindTls(await serve(() => [200, reply]), "aws.example.test");
    trust(front);
    return { front, proxy: await useProxy(200, { HOME: scratch.root, AWS_ENDPOINT_URL: front.url, ...env }) };
  }
  async function keyUsed(more?) {
    const server = await anyFile();
    await textIn(s3(server.url, more));
    return /Credential=(\w+)/.exec(server.seen[0].headers.authorization)[1];
  }

  test("Lambda and Secrets Manager are reached through the proxy", async () => {
    const reply = { SecretString: JSON.stringify({ version: 1, files: { a: "b" } }) };
    const { front, proxy } = await service(reply);
    expect([await lambdaInvoker()("f", {}), await new Secrets().read("s")]).toEqual([reply, { a: "b" }]);
    expect(targets(proxy)).toEqual([front.host]);
  });

  test("so is STS, for a pod's web identity", async () => {
    const keys = "<AccessKeyId>fromSts</AccessKeyId><SecretAccessKey>s</SecretAccessKey>";
    const result = `<AssumeRoleWithWebIdentityResult><Credentials>${keys}</Credentials></AssumeRoleWithWebIdentityResult>`;
    const { front, proxy } = await service(`<Response>${result}</Response>`, {
      ...noKeys,
      AWS_ROLE_ARN: "arn:aws:iam::123456789012:role/hallpass",
      AWS_WEB_IDENTITY_TOKEN_FILE: scratch.write("web-identity", "token"),
    });
    expect([await keyUsed(), targets(proxy)]).toEqual(["fromSts", [front.host]]);
  });

  test("and SSO, for a person's profile", async () => {
    const start = "https://start.example.test";
    const expiration = Date.now() + 3_600_000;
    const cached = JSON.stringify({ accessToken: "token", expiresAt: new Date(expiration) });
    scratch.write(`.aws/sso/cache/${createHash("sha1").update(start).digest("hex")}.json`, cached);
    const profile = `[profile me]\nsso_start_url=${start}\nsso_region=us-east-1\nsso_account_id=1\nsso_role_name=r\n`;
    const { front, proxy } = await service(
      { roleCredentials: { accessKeyId: "fromSso", secretAccessKey: "s", sessionToken: "t", expiration } },
      { ...noKeys, AWS_CONFIG_FILE: scratch.write("sso-config", profile) },
    );
    expect([await keyUsed({ profile: "me" }), targets(proxy)]).toEqual(["fromSso", [front.host]]);
  });
});

describe("Google's tokens", () => {
  const tokenService = () => serve(() => [200, { access_token: "granted", expires_in: 3600 }]);
  async function authorizationBy(tokens) {
    const account = {
      type: "external_account",
      audience: "hallpass",
      subject_token_type: "urn:ietf:params:oauth:token-type:jwt",
      token_url: tokens.url,
      credential_source: { file: scratch.write("subject", "token") },
    };
    const gcs = await gcsWithFile();
    await textIn(gs(gcs.url, { credentials: scratch.write("account.json", JSON.stringify(account)) }));
    return gcs.seen[0].headers.authorization;
  }

  test("come through the proxy, even one that has no scheme", async () => {
    const proxy = await useProxy();
    vi.stubEnv("HTTPS_PROXY", proxy.host);
    const tokens = await behindTls(await tokenService(), "sts.example.test");
    trust(tokens);
    expect([await authorizationBy(tokens), targets(proxy)]).toEqual(["Bearer granted", [tokens.host]]);
  });

  test("do not if NO_PROXY has their domain", async () => {
    const proxy = await useProxy(502, { NO_PROXY: "example.test" });
    await expect(authorizationBy({ url: "https://sts.example.test" })).rejects.toThrow("dialled directly");
    expect(proxy.seen).toEqual([]);
  });

  test("nor from this machine, also by the shared client that asks a metadata server", async () => {
    const [proxy, tokens] = [await useProxy(502), await tokenService()];
    expect(await authorizationBy(tokens)).toBe("Bearer granted");
    expect([(await googleRequest({ url: tokens.url })).status, proxy.seen]).toEqual([200, []]);
  });
});
