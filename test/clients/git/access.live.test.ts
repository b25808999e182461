import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:net";
import { beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { GitBucket } from "../../../clients/buckets/git.ts";
import { loopback } from "../../../infra/processes/ports.ts";
import { gitSettings } from "../../../schemas/config/git.ts";
import { pathsIn, standIn, startRepository, textIn, watchGit } from "../../support/git.ts";
import { serve } from "../../support/http.ts";
import { behindTls, startProxy, stubProxyEnv } from "../../support/proxy.ts";

let repo: Awaited<ReturnType<typeof startRepository>>;
const basic = (login: string) => `Basic ${btoa(login)}`;
const failureOf = (bucket) => bucket.list().catch(({ message }) => message);

beforeEach(async () => {
  repo = await startRepository();
  repo.commit({ "a.yaml": "1" });
  stubProxyEnv({});
});

describe("a token", () => {
  const requireLogin = (login: string) => {
    repo.intercept = ({ headers: { authorization = "" } }) => {
      const echo = `You sent ${authorization}, which is ${atob(authorization.slice(6))}`;
      return authorization === basic(login) ? undefined : [403, echo, { "content-type": "text/plain" }];
    };
  };

  test("is read at each use, and is in no command line, error or file", async () => {
    const [credentials, commands] = [repo.scratch.write("token", "old-secret\n"), watchGit(repo.scratch)];
    vi.stubEnv("TMPDIR", repo.scratch.path("bin"));
    const bucket = repo.open({ credentials });
    requireLogin("x-access-token:new-secret");
    const failure = await failureOf(bucket);
    expect(failure).toMatch(/You sent Basic \[secret\], which is x-access-token:\[secret\].*Check git.credentials/);

    repo.scratch.write("token", "new-secret");
    await bucket.poll();
    expect(await textIn(bucket, "a.yaml")).toBe("1");
    const kept = readdirSync(repo.scratch.path("bin"), { recursive: true, withFileTypes: true })
      .filter((it) => it.isFile())
      .map((it) => readFileSync(`${it.parentPath}/${it.name}`, "latin1"));
    expect(kept.join()).toContain("bare = true");
    for (const text of ["-secret", btoa("x-access-token:")])
      expect([failure, commands(), kept].join()).not.toContain(text);
  });

  test("is sent for the user that is named", async () => {
    requireLogin("deploy:secret");
    const bucket = repo.open({ username: "deploy", credentials: repo.scratch.write("token", "secret") });
    expect(await pathsIn(bucket)).toEqual(["a.yaml"]);
  });

  test("that is empty, or was given in place of its file, is an outage that does not quote it", async () => {
    expect(await failureOf(repo.open({ credentials: repo.scratch.write("token", "\n") }))).toContain("is empty");
    expect(await failureOf(repo.open({ credentials: "ghp_secret" }))).toBe(
      "the file in git.credentials cannot be read (ENOENT). Check its path.",
    );
    expect(repo.seen).toEqual([]);
  });

  test("follows no redirect", async () => {
    const moved = await serve(({ url }) => [301, "", { location: `${repo.url}/info/refs${url.search}` }]);
    const bucket = repo.open({ url: `${moved.url}/repo`, credentials: repo.scratch.write("token", "secret") });
    expect(await failureOf(bucket)).toContain("Redirects are not followed");
    expect(repo.seen).toEqual([]);
  });
});

describe("HTTPS", () => {
  test("needs a certificate from git.ca or NODE_EXTRA_CA_CERTS", async () => {
    const server = await behindTls(repo, loopback);
    const [url, ca] = [`${server.url}/repo`, repo.scratch.write("ca.crt", server.certificate)];
    vi.stubEnv("GIT_SSL_NO_VERIFY", "1");
    expect(await failureOf(repo.open({ url }))).toContain("Check git.url and git.ca");
    expect(await pathsIn(repo.open({ url, ca }))).toEqual(["a.yaml"]);
    vi.stubEnv("NODE_EXTRA_CA_CERTS", ca);
    expect(await pathsIn(repo.open({ url }))).toEqual(["a.yaml"]);
  });

  test("goes through the proxy, whose password no error gives", async () => {
    const [server, proxy, refusing] = [await behindTls(repo, "git.invalid"), await startProxy(), await startProxy(407)];
    const settings = { url: `${server.url}/repo`, ca: repo.scratch.write("ca.crt", server.certificate) };
    stubProxyEnv({ HTTPS_PROXY: `me:p%40ss@${proxy.host}` });
    expect(await pathsIn(repo.open(settings))).toEqual(["a.yaml"]);
    expect(proxy.seen[0]).toEqual({ method: "CONNECT", url: server.host, login: basic("me:p@ss") });
    stubProxyEnv({ HTTPS_PROXY: `me:hunter2@${refusing.host}` });
    expect(await failureOf(repo.open(settings))).toMatch(/^(?!.*hunter2).*407/);
  });
});

test("the machine's settings, hooks and variables have no say", async () => {
  const other = await startRepository();
  other.commit({ "other.yaml": "" });
  const ran = repo.scratch.path("ran");
  standIn(repo.scratch, "reference-transaction", `touch '${ran}'`);
  const config = `[url "${other.url}"]\ninsteadOf = ${repo.url}\n[core]\nhooksPath = ${repo.scratch.path("bin")}\n`;
  const file = repo.scratch.write(".gitconfig", config);
  repo.scratch.write("git/config", config);
  const variables = {
    HOME: repo.scratch.root,
    XDG_CONFIG_HOME: repo.scratch.root,
    GIT_CONFIG_GLOBAL: file,
    GIT_CONFIG_SYSTEM: file,
    GIT_CONFIG_PARAMETERS: `'include.path=${file}'`,
    GIT_DIR: `${other.folder}/.git`,
    GIT_TRACE: ran,
    ALL_PROXY: other.url,
  };
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
  expect(await pathsIn(repo.open())).toEqual(["a.yaml"]);
  expect([other.seen, existsSync(ran)]).toEqual([[], false]);
});

test("git itself refuses a URL that the configuration would", async () => {
  const ran = repo.scratch.path("ran");
  for (const url of [`ext::touch ${ran}`, `--upload-pack=touch ${ran}`, repo.folder]) {
    const bucket = new GitBucket({ ...gitSettings.parse({ url: repo.url }), url });
    await expect(bucket.list()).rejects.toThrow(/not allowed|blocked/);
  }
  expect(existsSync(ran)).toBe(false);
});

test("git daemon serves a source on loopback", async () => {
  const args = ["daemon", "--inetd", "--export-all", "--log-destination=none", `--base-path=${repo.scratch.root}`];
  const server = createServer({ pauseOnConnect: true }, (socket) =>
    spawn("git", args, { stdio: [socket, socket, "ignore"] }).on("exit", () => socket.destroy()),
  );
  await once(server.listen(0, loopback), "listening");
  onTestFinished(() => void server.close());
  expect(await pathsIn(repo.open({ url: `git://${loopback}:${server.address().port}/repo` }))).toEqual(["a.yaml"]);
});

test("ssh gets only its key and its known hosts, and asks nothing", async () => {
  const [credentials, knownHosts] = ["a key $HOME", "known hosts"].map((name) => repo.scratch.write(name, "x"));
  const settings = repo.scratch.path("settings");
  // The real ssh says how it reads its arguments, and the command that it would send runs here.
  standIn(repo.scratch, "ssh", `"$REAL" -G "$@" > '${settings}'; for last; do :; done; exec sh -c "$last"`);
  const bucket = repo.open({ url: `git@${loopback}:${repo.folder}`, credentials, knownHosts });
  expect(await pathsIn(bucket)).toEqual(["a.yaml"]);
  const lines = readFileSync(settings, "utf8").split("\n");
  expect(lines.filter((line) => /^(batchmode|stricthost|identit|\w+knownhostsfile)/.test(line)).sort()).toEqual([
    "batchmode yes",
    "globalknownhostsfile /dev/null",
    "identitiesonly yes",
    "identityagent none",
    `identityfile ${credentials}`,
    "stricthostkeychecking true",
    `userknownhostsfile ${knownHosts}`,
  ]);
});
