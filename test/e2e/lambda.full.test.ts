import { readFileSync } from "node:fs";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { readFleetConfig } from "../../cli/fleet/connect.ts";
import { openArchive } from "../../clients/buckets/open.ts";
import { silentLog } from "../../clients/logs/silent.ts";
import { jetStreamBus } from "../../clients/nats/bus.ts";
import { readDeployment } from "../../functions/hosts/aws/deployment.ts";
import { Instance } from "../../functions/hosts/aws/instance.ts";
import { isListening } from "../../infra/processes/ports.ts";
import { dispatcherLog } from "../../schemas/config/aws.ts";
import { subjects } from "../../schemas/nats/subjects.ts";
import { approver } from "../support/approvers.ts";
import { startAws, synthesize } from "../support/aws.ts";
import { resourceOf, startCluster } from "../support/cluster.ts";
import { hallpass } from "../support/command.ts";
import { startPubSub } from "../support/gcs.ts";
import { pipelineTarget, startMinio } from "../support/minio.ts";
import { cluster as clusterPrograms, describeWith } from "../support/needs.ts";
import { allowlist, pod, yaml } from "../support/objects.ts";
import { exportOf, startOsvExport } from "../support/osv-export.ts";
import { issuer, workflow } from "../support/sigstore.ts";
import { testWorkspace } from "../support/workspace.ts";
import { zipOf } from "../support/zip.ts";

describeWith([...clusterPrograms, "minio", "node-24"], "the bundles that cdk synth made, on Node 24", () => {
  const workspace = testWorkspace();
  let it: Awaited<ReturnType<typeof startCluster>>;
  let [aws, buckets, osv, pubSub, stack] = [];

  const alice = approver("alice");
  const file = (name) => yaml(allowlist({ name, entry: { image: name } }));
  const admits = async (image) => (await it.denial(pod({ container: { image } }))) === undefined;
  const run = (...args) =>
    hallpass([...args, "--config", it.stack.workspace.folder.path("hallpass.yaml")], {
      env: { ...process.env, ...aws.envFor("operator") },
    });
  const sqs = (...bodies) => ({
    Records: bodies.map((body, at) => ({ eventSource: "aws:sqs", messageId: `m${at}`, body })),
  });
  const notification = (key) =>
    JSON.stringify({ Records: [{ eventVersion: "2.1", s3: { bucket: { name: "quiet" }, object: { key } } }] });

  beforeAll(async () => {
    [aws, pubSub] = [await startAws(workspace), await startPubSub(workspace.defer)];
    osv = await startOsvExport(workspace.defer);
    it = await startCluster({
      async pipeline(stackWorkspace, nats) {
        const minio = await startMinio(stackWorkspace, pipelineTarget(nats));
        buckets = { loud: await minio.createBucket("loud", "PIPELINE"), quiet: await minio.createBucket("quiet") };
        const sources = Object.keys(buckets).map((name) => ({ name, url: `s3://${name}`, endpoint: minio.endpoint }));
        await minio.createBucket("archive");
        buckets.signed = await minio.createBucket("signed", "PIPELINE");
        // The identity makes each function load the public trusted root from its own bundle.
        const signedBy = [stackWorkspace.folder.write("alice.pub", alice.pem), { identity: workflow, issuer }];
        const paths = ["s3://loud/*", "s3://quiet/*", "s3://signed/*"];
        return {
          sources: [...sources, { name: "signed", url: "s3://signed", endpoint: minio.endpoint, signedBy }],
          archive: { url: "s3://archive", endpoint: minio.endpoint },
          approvedPaths: paths,
          alwaysInstall: paths,
          advisories: { refreshEvery: "1ms", refreshFrom: osv.url },
          gcsPush: pubSub.settings,
          // They must outlast the restart of a function.
          retryDelays: ["200ms", "2s", ...Array(6).fill("5s")],
        };
      },
    });
    await it.processes.stop("worker");
    await it.addNamespace("tools");
    expect((await run("secrets", "push")).stdout).toContain("hallpass/signing/files");
    stack = await synthesize(workspace, it.stack.workspace.folder.path("hallpass.yaml"));
    await aws.deploy(stack);
  });
  afterAll(async () => {
    await workspace.close();
    await it?.stop();
  });

  test("carry an upload from MinIO through NATS to the API server, and the cluster's reports back", async () => {
    await buckets.loud.put("a.yaml", file("first"));
    expect(await run("status", "--wait", "s3://loud/a.yaml", "--timeout", "90s")).toMatchObject({ status: 0 });
    await it.api.put(resourceOf(pod()), pod({ metadata: { name: "real" }, container: { image: "first" } }));
    await expect
      .poll(async () => (await run("events", "--since", "1h", "--type", "admitted")).stdout)
      .toContain("by first");
  });

  test("keep a revocation in the archive, and the trail of it", async () => {
    await buckets.loud.put("r.yaml", file("revoked"));
    await expect.poll(() => admits("revoked")).toBe(true);
    const status = (await run("revoke", "revoked", "--reason", "test", "--timeout", "90s", "-o", "json")).json();
    expect([status.kept, status.unconfirmed, await admits("revoked")]).toEqual([true, [], false]);
    await aws.invoke("hallpass-archive-events", { source: "aws.events" });
    const archive = await openArchive((await readFleetConfig({ dir: it.stack.workspace.folder.root })).archive);
    await expect.poll(() => archive.pathsBelow("changes/")).not.toEqual([]);
  });

  test("refuse a signed version that comes back, and keep its signature in the archive", async () => {
    const [old, next] = ["old", "next"].map((name) => ({
      "s.yaml": file(name),
      "s.yaml.a.sigstore.json": alice.sign(file(name)),
    }));
    const upload = (objects) =>
      Promise.all(Object.entries(objects).map(([key, text]) => buckets.signed.put(key, text)));
    await upload(old);
    await expect.poll(() => admits("old")).toBe(true);
    await upload(next);
    await expect.poll(() => admits("next")).toBe(true);
    const archive = await openArchive((await readFleetConfig({ dir: it.stack.workspace.folder.root })).archive);
    await expect.poll(() => archive.pathsBelow("signatures/")).not.toEqual([]);
    await upload(old);
    await expect.poll(async () => (await run("status")).stdout).toContain("is a replay");
    expect(await admits("old")).toBe(false);
  });

  test("refresh the advisories, from a zip", async () => {
    osv.replies.Go = zipOf({ "a.json": "{" });
    await aws.invoke("hallpass-refresh-advisories", { source: "aws.events" });
    await expect.poll(async () => (await run("inventory", "--advisories")).stderr).toContain("Go/all.zip/a.json:");
    osv.replies.Go = exportOf("Go", "example.com/a");
    await aws.invoke("hallpass-refresh-advisories", { source: "aws.events" });
    await expect
      .poll(() => run("inventory", "--advisories"))
      .toMatchObject({ status: 3, stderr: expect.stringMatching(/^warning: no node has reported[^\n]*\n$/) });
  });

  test("one bad record from SQS fails alone", async () => {
    await buckets.quiet.put("b c.yaml", file("queued"));
    const event = sqs("junk", notification("b+c.yaml"), JSON.stringify({ Event: "s3:TestEvent" }));
    expect(await aws.invoke("hallpass-verify-upload", event)).toEqual({
      result: { batchItemFailures: [{ itemIdentifier: "m0" }] },
    });
    await expect.poll(() => admits("queued")).toBe(true);
  });

  test("and so does one from the dispatcher, which an alarm can count", async () => {
    const connection = await workspace.connect(it.stack.nats.url, it.stack.nats.pipelineCredentials);
    await buckets.quiet.put("d.yaml", file("dispatched"));
    await Promise.all(
      ["junk", notification("d.yaml")].map((text) =>
        jetStreamBus(connection).publish(subjects.s3Events, Buffer.from(text)),
      ),
    );
    await expect.poll(() => admits("dispatched")).toBe(true);
    await expect
      .poll(async () => (await run("dead-letters", "list", "-o", "json")).json())
      .toMatchObject([{ function: "verify-upload", message: "junk" }]);
    const isLogged = (message) =>
      readFileSync(workspace.processes.logOf("dispatcher"), "utf8").includes(`"msg":"${message}"`);
    await expect
      .poll(() => Object.values(dispatcherLog).filter((message) => !isLogged(message)))
      .toEqual([dispatcherLog.retry]);
  });

  test("a function's own failure, which has the status 200, acknowledges nothing", async () => {
    await workspace.processes.stop("hallpass-publish");
    await buckets.loud.put("f.yaml", file("patient"));
    await expect
      .poll(() => readFileSync(workspace.processes.logOf("dispatcher"), "utf8"))
      .toContain("hallpass-publish failed");
    workspace.processes.start("hallpass-publish");
    await expect.poll(() => admits("patient")).toBe(true);
  });

  test("the schedule finds what no event told of, even after a thaw with a dead connection", async () => {
    const { pids } = workspace.processes;
    process.kill(pids["hallpass-reconcile"], "SIGSTOP");
    await it.processes.stop("nats");
    it.processes.start("nats");
    await it.processes.waitUntil("nats", () => isListening(Number(new URL(it.stack.nats.url).port)));
    await buckets.quiet.put("e.yaml", file("scheduled"));
    process.kill(pids["hallpass-reconcile"], "SIGCONT");
    expect(await aws.invoke("hallpass-reconcile", { source: "aws.events" })).toEqual({ result: {} });
    await expect.poll(() => admits("scheduled")).toBe(true);
  });

  test("a warm instance takes up a rotated key after a minute, and rides out an outage of the secrets", async () => {
    const { FunctionName, folder } = stack.lambdas.find((it) => it.FunctionName === "hallpass-publish");
    for (const [name, value] of Object.entries({ ...aws.envFor(FunctionName), TMPDIR: workspace.folder.root }))
      vi.stubEnv(name, value);
    vi.useFakeTimers({ toFake: ["Date"] });
    onTestFinished(() => void vi.useRealTimers().unstubAllEnvs());
    const instance = new Instance(readDeployment(folder), ["signing"], silentLog);
    const keyAfter = (ms) => vi.setSystemTime(Date.now() + ms) && instance.run(async ({ keys }) => keys.signer.keyId);

    const old = await keyAfter(0);
    const { stdout } = await run("keys", "rotate");
    await run("secrets", "push");
    expect(await keyAfter(1000)).toBe(old);
    const rotated = await keyAfter(60_000);
    expect(stdout).toContain(`is now ${rotated}`);

    const secrets = new Map(aws.secrets);
    onTestFinished(() => {
      for (const [name, value] of secrets) aws.secrets.set(name, value);
    });
    aws.secrets.clear();
    expect(await keyAfter(120_000)).toBe(rotated);
    await expect(keyAfter(900_000)).rejects.toThrow("secrets push");
  });

  test("the endpoint for pushes checks Google's token", async () => {
    const push = async (token, method = "POST") => {
      const event = {
        headers: { authorization: `Bearer ${await token}` },
        body: "{}",
        requestContext: { http: { method } },
      };
      return (await aws.invoke("hallpass-gcs-push", event)).result.statusCode;
    };
    expect([await push(pubSub.token()), await push(pubSub.token({}, true)), await push("", "GET")]).toEqual([
      204, 401, 405,
    ]);
  });
});
