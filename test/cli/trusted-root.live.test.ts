import { once } from "node:events";
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync } from "node:fs";
import { createServer } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { createRequire } from "node:module";
import { afterEach, beforeEach, describe, expect, onTestFinished, test } from "vitest";
import { selfSigned } from "../../clients/tls/certificates.ts";
import { freePort, loopback } from "../../infra/processes/ports.ts";
import { hallpass } from "../support/command.ts";
import { corpusPath } from "../support/corpus.ts";
import { serve } from "../support/http.ts";
import { describeWith } from "../support/needs.ts";
import { Scratch } from "../support/scratch.ts";
import { tufRepository } from "../support/tuf.ts";

const seedsFile = createRequire(import.meta.url).resolve("@sigstore/tuf/seeds.json");
const [seed] = Object.values(JSON.parse(readFileSync(seedsFile, "utf8")));
const latest = Buffer.from(seed.targets["trusted_root.json"], "base64").toString();
const { certificateAuthorities } = JSON.parse(latest);
const older = JSON.stringify({ ...JSON.parse(latest), certificateAuthorities: certificateAuthorities.slice(0, 1) });
const longAgo = "2020-01-01T00:00:00Z";
const target = "/targets/trusted_root.json";

let scratch: Scratch;
beforeEach(() => {
  scratch = new Scratch();
  for (const name of ["home", "tmp"]) mkdirSync(scratch.path(name));
});
afterEach(() => scratch.remove());

const read = (name = "trusted_root.json") => readFileSync(scratch.path(name), "utf8");
const preloading = (script) => ({ NODE_OPTIONS: `--require ${scratch.write("preload.cjs", script)}` });

/** Always names a mirror, since the default is an outside host. No run may leave a cache behind. */
async function refresh({ url, root }: { url: string; root?: string }, args = [], env = {}) {
  const anchor = root === undefined ? [] : ["--tuf-root", scratch.write("root.json", root)];
  const result = await hallpass(["trusted-root", "refresh", "--mirror", url, ...anchor, ...args], {
    cwd: scratch.root,
    env: { HOME: scratch.path("home"), TMPDIR: scratch.path("tmp"), ...env },
  });
  expect([...readdirSync(scratch.path("home")), ...readdirSync(scratch.path("tmp"))]).toEqual([]);
  return result;
}

async function expectRefusal(repository, message: RegExp, { content = older, args = [] } = {}) {
  scratch.write("trusted_root.json", content);
  expect(await refresh(repository, args)).toMatchObject({
    status: 2,
    stdout: "",
    stderr: expect.stringMatching(message),
  });
  expect(read()).toBe(content);
}

test("it writes trusted_root.json for all to read, and says how to use it", async () => {
  const { status, stdout, stderr } = await refresh(await tufRepository(latest));
  expect([status, stderr]).toEqual([0, ""]);
  expect(stdout).toMatch(/^Wrote trusted_root.json.\n.*trustedRoot in hallpass.yaml.*--trusted-root/);
  expect(read()).toBe(latest);
  expect(statSync(scratch.path("trusted_root.json")).mode & 0o777).toBe(0o644 & ~process.umask());
});

test("it replaces an older root of the same Sigstore, and then leaves the file alone", async () => {
  const repository = await tufRepository(latest);
  const file = scratch.write("trust/sigstore.json", older);
  expect((await refresh(repository, ["trust/sigstore.json"])).stdout).toMatch(/^Updated trust\/sigstore.json/);
  expect(read("trust/sigstore.json")).toBe(latest);

  const { ino } = statSync(file);
  const again = await refresh({ ...repository, url: `${repository.url}/` }, ["trust/sigstore.json"]);
  expect(again).toMatchObject({ status: 0, stdout: expect.stringMatching(/^trust\/sigstore.json is up to date/) });
  expect(statSync(file).ino).toBe(ino);
});

test("no other command loads the TUF library", async () => {
  const env = preloading(`process.on("exit", () => console.error(Object.keys(require.cache).join()));`);
  const example = "examples/log-shipper";
  const check = await hallpass(["check", example, "--allowlist", example], { env });
  expect(check.stderr).toContain("preload.cjs");
  expect(check.stderr).not.toContain("tuf-js");
  expect((await refresh(await tufRepository(latest), [], env)).stderr).toContain("tuf-js");
});

describe("without --tuf-root", () => {
  test("a mirror is followed from the shipped root, even after that has expired", async () => {
    const { url, root, files, sign } = await tufRepository(latest);
    files["/2.root.json"] = sign(root, { version: 2 });
    // Only Sigstore can sign for the root that is really shipped.
    const env = preloading(`Object.values(require(${JSON.stringify(seedsFile)}))[0]["root.json"] =
      "${btoa(sign(root, { expires: longAgo }))}";`);
    expect(await refresh({ url }, [], env)).toMatchObject({ status: 0, stderr: "" });
    expect(read()).toBe(latest);
  });

  test("a private repository is refused", async () => {
    const { url, seen } = await tufRepository(latest);
    await expectRefusal({ url }, /give its own root.json with --tuf-root/);
    expect(seen[0].url.pathname).toBe(`/${JSON.parse(atob(seed["root.json"])).signed.version + 1}.root.json`);
  });
});

describe("a download is refused", () => {
  test("if other keys signed it", async () => {
    const [{ url }, { root }] = [await tufRepository(latest), await tufRepository(latest)];
    await expectRefusal({ url, root }, /keys did not sign.*--tuf-root/);
  });

  test("if its metadata has expired", async () => {
    const repository = await tufRepository(latest);
    repository.files["/timestamp.json"] = repository.sign(repository.files["/timestamp.json"], { expires: longAgo });
    await expectRefusal(repository, /has expired metadata.*timestamp.json.*clock/);
  });

  test("if the TUF root has expired, and has no successor", async () => {
    const { url, root, sign } = await tufRepository(latest);
    await expectRefusal({ url, root: sign(root, { expires: longAgo }) }, /no current successor.*--tuf-root.*clock/);
  });

  test.each([
    [target, "changed", (text) => text.replace("fulcio", "fulcia")],
    [target, "longer", (text) => `${text} `],
    [target, "shorter", (text) => text.slice(1)],
    ["/targets.json", "changed", (text) => text.replace("trusted", "crusted")],
  ])("if %s is %s", async (path, _, change) => {
    const repository = await tufRepository(latest);
    repository.files[path] = change(repository.files[path]);
    await expectRefusal(repository, /differs from what was signed.*another mirror/);
  });

  test.each(["/timestamp.json", target])("if %s is missing", async (path) => {
    const repository = await tufRepository(latest);
    delete repository.files[path];
    await expectRefusal(repository, /Cannot download from.*HTTP 404.*Check that the URL/);
  });

  test("if the mirror answers with a web page", async () => {
    await expectRefusal(await serve(() => [200, "<html>"]), /Cannot download from.*JSON.*a TUF repository's/);
  });

  test("if the mirror is down", async () => {
    await expectRefusal({ url: `http://${loopback}:${await freePort()}` }, /ECONNREFUSED.*HTTPS_PROXY/);
  });

  test("if the repository lists no trusted root", async () => {
    await expectRefusal(await tufRepository(latest, "other.json"), /lists no trusted_root.json.*Check --mirror/);
  });

  test("if what was signed is no trusted root", async () => {
    const repository = await tufRepository("{}");
    expect((await refresh(repository)).status).toBe(2);
    expect(existsSync(scratch.path("trusted_root.json"))).toBe(false);
    await expectRefusal(repository, /The trusted_root.json of http.*operator/s);
  });
});

describe("before any request, it refuses", () => {
  test.each([
    ["a file that is no trusted root", { content: "version: 1\n" }, /trusted_root.json.*remove it first/s],
    ["a folder", { args: ["home"] }, /home: this is a folder/],
    ["standard output", { args: ["-"] }, /Name one in place of -/],
    ["a missing TUF root", { args: ["--tuf-root", "absent.json"] }, /absent.json: no such file/],
    ["a trusted root as the TUF root", { args: ["--tuf-root", "trusted_root.json"] }, /is not a TUF root/],
  ])("%s", async (_, options, message) => {
    const { url, seen } = await tufRepository(latest);
    await expectRefusal({ url }, message, options);
    expect(seen).toEqual([]);
  });

  test.each(["HOST", "ftp://HOST", "http://HOST/?a=b", "http://HOST:0"])("the mirror %s", async (form) => {
    const { host, seen } = await tufRepository(latest);
    await expectRefusal({ url: form.replace("HOST", host) }, /Give an https:\/\/ or http:\/\/ URL/);
    expect(seen).toEqual([]);
  });
});

test("it names a file that it cannot write", async () => {
  const { status, stderr } = await refresh(await tufRepository(latest), ["root.json/below.json"]);
  expect(status).toBe(2);
  expect(stderr).toMatch(/Cannot write root.json\/below.json.*folder that you can write to/);
});

describeWith(["corpus"], "another Sigstore's root", () => {
  test("is kept, and can be written where there is no file", async () => {
    const staging = readFileSync(corpusPath("sigstore/rekor2-happy-path/trusted_root.json"), "utf8");
    const repository = await tufRepository(staging);
    await expectRefusal(repository, /no certificate authority in common.*remove it first/, { content: latest });
    expect((await refresh(repository, ["staging.json"])).status).toBe(0);
    expect(read("staging.json")).toBe(staging);
  });
});

describe("a proxy", () => {
  test.each(["HTTP_PROXY", "HTTPS_PROXY"])(
    "in %s is used for an http mirror, unless NO_PROXY says not",
    async (name) => {
      const repository = await tufRepository(latest);
      const proxy = await serve(repository.answer);
      expect((await refresh(repository, [], { [name]: proxy.url })).status).toBe(0);
      expect(proxy.seen.splice(0).map(({ url }) => url.href)).toContain(repository.url + target);
      expect(repository.seen).toEqual([]);

      expect((await refresh(repository, [], { [name]: proxy.url, NO_PROXY: loopback })).status).toBe(0);
      expect(proxy.seen).toEqual([]);
    },
  );

  test("in HTTPS_PROXY tunnels to an https mirror", async () => {
    const { root, answer } = await tufRepository(latest);
    const { certificate, key } = await selfSigned("mirror", [loopback, "localhost"]);
    const mirror = createTlsServer({ cert: certificate, key }, (request, response) => {
      const [status, body] = answer({ url: { pathname: request.url } });
      response.writeHead(status).end(body);
    });
    const tunnels = new Set();
    const proxy = createServer().on("connect", (request, socket) => {
      tunnels.add(request.url);
      socket.write("HTTP/1.1 200 OK\r\n\r\n");
      mirror.emit("connection", socket);
    });
    await once(proxy.listen(0, loopback), "listening");
    onTestFinished(() => void proxy.close());
    // Nothing listens here, so only the tunnel reaches the mirror.
    const host = `${loopback}:${await freePort()}`;

    const result = await refresh({ url: `https://${host}`, root }, [], {
      HTTPS_PROXY: `http://${loopback}:${proxy.address().port}`,
      NODE_EXTRA_CA_CERTS: scratch.write("ca.pem", certificate),
    });
    expect(result).toMatchObject({ status: 0, stderr: "" });
    expect([...tunnels]).toEqual([host]);
  });
});
