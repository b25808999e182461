import { createHmac } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { dirname } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { waitForCatalog } from "../../infra/local/services/catalog-client.ts";
import { startNats } from "../../infra/local/services/nats-server.ts";
import { startPipeline } from "../../infra/local/services/pipeline.ts";
import { hallpassLaunch } from "../../infra/local/workspace/workspace.ts";
import { freePort, loopback } from "../../infra/processes/ports.ts";
import { approver } from "../support/approvers.ts";
import { hallpass, outputOf } from "../support/command.ts";
import { startRepository } from "../support/git.ts";
import { describeWith } from "../support/needs.ts";
import { allowlist, yaml } from "../support/objects.ts";
import { testWorkspace } from "../support/workspace.ts";

describeWith(["nats-server"], "two workers with Git sources", () => {
  const [workspace, alice] = [testWorkspace(), approver("alice")];
  const { folder, processes } = workspace;
  const textOf = (name) => yaml(allowlist({ name }));
  let repo: Awaited<ReturnType<typeof startRepository>>;
  let ports: number[];
  let first: string;

  const run = (...args) => hallpass([...args, "--dir", folder.root]);
  const status = async () => (await run("status", "-o", "json")).json();
  const files = async () =>
    Object.fromEntries((await status()).files.map((it) => [`${it.source}/${it.path}`, `${it.state} ${it.commit}`]));
  const doctor = async (...args) =>
    Object.fromEntries(
      (await run("doctor", "-o", "json", ...args)).json().checks.map((it) => [`${it.subject} ${it.check}`, it]),
    );
  async function notify(source, { secret = "hook", port = ports[0], method = "POST" } = {}) {
    const body = JSON.stringify({ ref: "refs/heads/other", repository: { clone_url: "http://127.0.0.1:1/other" } });
    const headers = { "X-Hub-Signature-256": `sha256=${createHmac("sha256", secret).update(body).digest("hex")}` };
    return (await fetch(`http://${loopback}:${port}/git/${source}`, { method, headers, body })).status;
  }
  const requireToken = ({ headers }) =>
    headers.authorization === `Basic ${btoa("x-access-token:s3cr3t")}` ? undefined : [401];

  beforeAll(async () => {
    const nats = await startNats(workspace);
    [repo, ports] = [await startRepository(workspace.defer), [await freePort(), await freePort()]];
    repo.intercept = requireToken;
    first = repo.commit({
      "plain/a.yaml": textOf("a"),
      "plain/b.yaml": textOf("b"),
      "plain/README.md": "",
      "plain/.github/ci.yaml": "on: push",
      "signed/.gitkeep": "",
    });
    const git = { url: repo.url, credentials: folder.write("git/token", "s3cr3t") };
    const signedBy = [folder.write("alice.pub", alice.pem)];
    const webhookSecretFile = folder.write("git/webhook", "hook");
    const sources = [
      { name: "plain", git: { ...git, folder: "plain", webhookSecretFile, pollEvery: "7d" }, default: true },
      { name: "signed", git: { ...git, folder: "signed", pollEvery: "1s" }, signedBy },
    ];
    startPipeline(workspace, nats, { sources, gitWebhook: { host: loopback, port: ports[0] }, reconcileEvery: "7d" });
    await waitForCatalog(workspace, nats);
    const config = readFileSync(folder.path("hallpass.yaml"), "utf8").replace(`port: ${ports[0]}`, `port: ${ports[1]}`);
    processes.start("second", hallpassLaunch("worker", "--config", folder.write("second.yaml", config)));
  });
  afterAll(() => workspace.close());

  test("publish what the repository has, under its commit", async () => {
    await expect.poll(() => readFileSync(processes.logOf("second"), "utf8")).toContain("has started");
    await expect.poll(files).toEqual({ "plain/a.yaml": `verified ${first}`, "plain/b.yaml": `verified ${first}` });
    expect((await run("status")).stdout).toMatch(
      new RegExp(`COMMIT.*\nplain +a.yaml +verified +${first.slice(0, 12)} `),
    );
  });

  test("refuse a webhook with another secret, and have none for a source without a secret", async () => {
    const answers = [notify("plain", { secret: "other" }), notify("signed"), notify("plain", { method: "PUT" })];
    expect(await Promise.all(answers)).toEqual([401, 404, 405]);
  });

  test("take up a push when either is told, and leave the other files' generations alone", async () => {
    const untouched = (await status()).files.find(({ path }) => path === "b.yaml");
    for (const port of ports) {
      const commit = repo.commit({ "plain/a.yaml": textOf(`a-${port}`) });
      expect(await notify("plain", { port })).toBe(204);
      await expect.poll(files).toMatchObject({ "plain/a.yaml": `verified ${commit}` });
    }
    expect((await status()).files).toContainEqual(untouched);
  });

  test("are waited for by a command that reads the repository itself, and leaves no clone", async () => {
    const env = { ...process.env, TMPDIR: dirname(repo.scratch.write("temporary/.keep", "")) };
    const { files } = (
      await hallpass(["status", "--wait=git://plain/a.yaml", "--output=json", "--timeout=1s", "--dir", folder.root], {
        env,
      })
    ).json();
    expect([files[0].commit, readdirSync(env.TMPDIR).filter((it) => it.includes("git"))]).toEqual([
      repo.git("rev-parse", "HEAD"),
      [],
    ]);
  });

  test("put the commit in the audit trail", async () => {
    const [commit, at] = [repo.git("rev-parse", "HEAD"), `--at=${new Date().toISOString()}`];
    const { grants } = (await run("status", at, "-o", "json")).json();
    expect(grants.map(({ bucketVersion }) => bucketVersion)).toEqual([commit, first]);
    expect(await outputOf(run("status", at))).toContain(commit.slice(0, 12));
  });

  test("pass doctor, whose probe writes nothing", async () => {
    expect(await doctor("--write-probe")).toMatchObject({
      "source plain bucket": { result: "ok" },
      "source plain notifications": { result: "ok" },
      "source signed notifications": { result: "skipped" },
    });
    expect(repo.seen.filter(({ url }) => url.href.includes("receive-pack"))).toEqual([]);
  });

  test("poll a signed source, and let a signature move with its file in one commit", async () => {
    const [text, signature] = [textOf("signed"), alice.sign(textOf("signed"))];
    const at = (place) => ({ [`signed/${place}/c.yaml`]: text, [`signed/${place}/c.yaml.sigstore.json`]: signature });
    const added = repo.commit({ ...at("staging"), "signed/unsigned.yaml": textOf("unsigned") });
    await expect
      .poll(files)
      .toMatchObject({ "signed/staging/c.yaml": `verified ${added}`, "signed/unsigned.yaml": `refused ${added}` });
    const moved = repo.commit({ "signed/staging": null, ...at("prod") });
    await expect.poll(files).toMatchObject({ "signed/prod/c.yaml": `verified ${moved}` });
    await expect.poll(files).not.toHaveProperty(["signed/staging/c.yaml"]);
  });

  test("keep the last good version of a file that is too large, or an LFS pointer", async () => {
    const pointer = `version https://git-lfs.github.com/spec/v1\noid sha256:${"0".repeat(64)}\nsize 1\n`;
    const commit = repo.commit({ "plain/a.yaml": "#".repeat(600_000), "plain/b.yaml": pointer });
    await notify("plain");
    await expect
      .poll(files)
      .toMatchObject({ "plain/a.yaml": `refused ${commit}`, "plain/b.yaml": `refused ${commit}` });
    expect((await run("status")).stdout.match(/last good version stays/g)).toHaveLength(2);
  });

  test("remove nothing while the fetch fails, say why, and catch up by themselves", async () => {
    const before = await files();
    repo.intercept = () => [401];
    repo.commit({ "plain/a.yaml": null });
    for (const name of ["hallpass.yaml", "second.yaml"])
      folder.write(name, readFileSync(folder.path(name), "utf8").replace("reconcileEvery: 7d", "reconcileEvery: 1s"));
    await expect
      .poll(async () => (await run("status")).stdout)
      .toMatch(/The source plain cannot be read.*git.credentials/);
    expect((await doctor())["source plain bucket"].message).toContain("git.credentials");
    expect(await files()).toEqual(before);

    repo.intercept = requireToken;
    await expect.poll(files).not.toHaveProperty(["plain/a.yaml"]);
    await expect.poll(async () => (await status()).sourceProblems).toEqual([]);
    for (const name of ["worker", "second"])
      expect(readFileSync(processes.logOf(name), "utf8")).not.toContain("s3cr3t");
  });
});
