import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { afterEach, beforeEach, expect, test } from "vitest";
import { readAgentConfig, readPipelineConfig } from "../../cli/config/read.ts";
import { readPipelineKeys } from "../../functions/hosts/keys.ts";
import { generateSigningKey } from "../../infra/keys/generate.ts";
import { freePort, loopback } from "../../infra/processes/ports.ts";
import { hallpass } from "../support/command.ts";
import { documentsIn } from "../support/objects.ts";
import { Scratch } from "../support/scratch.ts";

let scratch: Scratch;
const run = (...args) => hallpass(args, { cwd: scratch.root });
const read = (name) => readFileSync(scratch.path(name), "utf8");
const config = () => readPipelineConfig(scratch.path("hallpass.yaml"));
const everything = () =>
  Object.fromEntries(
    readdirSync(scratch.root, { recursive: true })
      .filter((name) => statSync(scratch.path(name)).isFile())
      .map((name) => [name, read(name)]),
  );
const comments = () => read("hallpass.yaml").match(/#.*/g);
let first;

beforeEach(async () => {
  scratch = new Scratch();
  // A narrowing `cluster update` dials this address, at which nothing listens.
  first = await run("init", "--nats-url", `tls://${loopback}:${await freePort()}`);
});
afterEach(() => scratch.remove());

test("every secret is for its owner alone, ignored by git, and never printed", async () => {
  const said = JSON.stringify([first, await run("cluster", "add", "prod"), await run("keys", "rotate")]);
  const password = read("nats/notifier.password");
  const secrets = Object.entries(everything()).filter(
    ([, text]) => /PRIVATE KEY|SU[A-Z2-7]{56}/.test(text) || text.includes(password),
  );
  expect(secrets).toHaveLength(10);

  execFileSync("git", ["init", "--quiet"], { cwd: scratch.root });
  for (const [name, text] of secrets) {
    expect(statSync(scratch.path(name)).mode & 0o777, name).toBe(0o600);
    expect(spawnSync("git", ["check-ignore", name], { cwd: scratch.root }).status, name).toBe(0);
    expect(said).not.toContain(text.replace(/-----.*\n/, "").slice(0, 40));
  }
});

test("each setting that is commented out works when it is switched on, even after a cluster is added", async () => {
  const before = read("hallpass.yaml");
  await run("cluster", "add", "a");
  expect(read("hallpass.yaml").startsWith(before.replace(/ \[\]\n$/, "\n  - name: a"))).toBe(true);
  scratch.write("hallpass.yaml", read("hallpass.yaml").replace(/^( *)#~ /gm, "$1"));
  expect(await config()).toMatchObject({
    sources: [{ admitImagesBy: "digest" }],
    groups: [{ name: "canary" }, { name: "production" }],
    exports: [{}],
  });
});

test("clusters are added, changed and removed, and every comment stays", async () => {
  await Promise.all(
    ["a", "b", "c"].map((name) => run("cluster", "add", name, "--approved-paths", "cni/*, gke://x.yaml")),
  );
  scratch.write("hallpass.yaml", read("hallpass.yaml").replace("- name: c", "- name: c # the canary"));
  const [before, commented] = [await config(), comments()];
  const named = async (name, from?) => (from ?? (await config())).clusters.find((it) => it.name === name);

  await run("cluster", "update", "a", "--always-install", "cni/*");
  expect(await named("a")).toEqual({
    ...(await named("a", before)),
    approvedPaths: ["cni/*", "gke://x.yaml"],
    alwaysInstall: ["cni/*"],
  });
  await run("cluster", "update", "a", "--approved-paths", "");
  expect((await named("a")).approvedPaths).toEqual([]);
  await run("cluster", "update", "a", "--inherit-approved-paths", "--new-credentials");
  await run("cluster", "remove", "b");

  expect([(await named("a")).approvedPaths, await named("b"), comments()]).toEqual([undefined, undefined, commented]);
  const users = [await named("a", before), await named("b", before), await named("a"), await named("c")];
  expect(users.map(({ natsUser }) => read("nats/accounts.conf").includes(natsUser))).toEqual([
    false,
    false,
    true,
    true,
  ]);
  expect(existsSync(scratch.path("clusters/b/nats.nk"))).toBe(false);
  expect(await readAgentConfig(scratch.path("clusters/a/agent.yaml"))).toMatchObject({ cluster: "a" });
});

test("only an update that could take something away looks for NATS, and it goes ahead without one", async () => {
  await run("cluster", "add", "a", "--approved-paths", "cni/*");
  const update = (...args) => run("cluster", "update", "a", ...args);
  for (const args of [[], ["--new-credentials"], ["--approved-paths", "cni/*,csi/*"], ["--always-install", "cni/*"]])
    expect(await update(...args)).toMatchObject({ status: 0, stderr: "" });
  expect(await update("--always-install", "csi/*")).toMatchObject({
    status: 0,
    stderr: expect.stringContaining("warning: what this takes from a was not checked. Cannot connect to NATS"),
  });
  expect((await config()).clusters[0].alwaysInstall).toEqual(["csi/*"]);
});

test("repeated lists add up, and what is always installed but not approved is warned of", async () => {
  const { stderr } = await run(
    "cluster",
    "add",
    "a",
    "--approved-paths",
    "a/*",
    "--approved-paths",
    "b/*",
    "--always-install",
    "c/*",
  );
  expect([(await config()).clusters[0].approvedPaths, stderr]).toEqual([
    ["a/*", "b/*"],
    expect.stringContaining("always install c/*, and will not"),
  ]);
});

test("a stolen key is never listed beside its successor", async () => {
  await run("keys", "rotate", "--stolen");
  expect((await readPipelineKeys(await config())).keyring.size).toBe(1);
});

test("a file whose layout cannot be kept is saved first", async () => {
  const json = JSON.stringify(documentsIn(read("hallpass.yaml"))[0]);
  scratch.write("hallpass.yaml", json);
  expect((await run("cluster", "add", "a")).stderr).toContain("The old file is");
  expect(Object.values(everything())).toContain(json);
});

test("a faulty command changes nothing", async () => {
  await run("cluster", "add", "prod");
  scratch.write("stranger.key", generateSigningKey().privateKey);
  const before = everything();
  for (const [command, message] of [
    ["init", "init overwrites nothing"],
    ["init --dir new --source ftp://x", "--source: Write s3://BUCKET"],
    ["init --dir new --nats-url nats://plain", "tls://HOST:PORT"],
    ["init --dir new --source s3:/b", "--source: Write s3://BUCKET"],
    ["keys renew-tls --ca-key stranger.key", "That is not the key of"],
    ["cluster add prod", "exists"],
    ["cluster add ../escape", "cannot be a cluster's name"],
    ["cluster add new --approved-paths s3://unknown/*", "no source covers"],
    ["cluster add new --group none", "Name one of those in groups"],
    ["cluster update prdo", "Did you mean prod?"],
    ["keys rotate --root-key stranger.key", "is not the private half"],
  ]) {
    expect(await run(...command.split(" "))).toMatchObject({ status: 2, stderr: expect.stringContaining(message) });
  }
  expect(everything()).toEqual(before);
});
