import { readFileSync, rmSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { openBrowser } from "../support/browser.ts";
import { resourceOf, startCluster } from "../support/cluster.ts";
import { hallpass } from "../support/command.ts";
import { pipelineTarget, startMinio } from "../support/minio.ts";
import { cluster as clusterPrograms, describeWith } from "../support/needs.ts";
import { allowlist, pod, yaml } from "../support/objects.ts";
import { imageTools } from "../support/registry.ts";
import { issuer, mockSigstore, workflow } from "../support/sigstore.ts";

const path = "team/agent.yaml";
const textOf = (image) => yaml(allowlist({ entry: { image } }));

describeWith([...clusterPrograms, "minio", "cosign", "chromium"], "two approvers, from MinIO to the API server", () => {
  let it: Awaited<ReturnType<typeof startCluster>>;
  let [bucket, archive, alice, sigstore, wide] = [undefined, undefined, undefined, undefined, undefined];

  const run = (...args) => hallpass([...args, "--dir", it.stack.workspace.folder.root]);
  const admits = async (image) => (await it.denial(pod({ container: { image } }))) === undefined;
  const fileStatus = async () => (await run("status", "-o", "json")).json().files.find((it) => it.path === path);

  /** A version on this machine, with both its signatures beside it. */
  async function signed(image) {
    const { folder } = it.stack.workspace;
    const file = folder.write(`work/${image}.yaml`, textOf(image));
    await alice.signFile(file);
    folder.write(`work/${image}.yaml.ci.sigstore.json`, JSON.stringify(await sigstore.signFile(textOf(image))));
    return file;
  }
  async function upload(file, suffixes = ["", ".sigstore.json", ".ci.sigstore.json"]) {
    for (const suffix of suffixes) await bucket.put(path + suffix, readFileSync(file + suffix));
  }

  beforeAll(async () => {
    sigstore = await mockSigstore();
    it = await startCluster({
      page: true,
      async pipeline(workspace, nats) {
        const minio = await startMinio(workspace, pipelineTarget(nats));
        [bucket, archive] = [
          await minio.createBucket("passes", "PIPELINE"),
          { url: "s3://archive", endpoint: minio.endpoint },
        ];
        await minio.createBucket("archive");
        alice = await imageTools(workspace).key("alice");
        const signedBy = [
          { name: "alice", key: alice.file },
          { name: "release", identity: "^https://github\\.com/example/.+$", issuer },
        ];
        return {
          sources: [
            { name: "main", url: "s3://passes", endpoint: minio.endpoint, default: true, signedBy, approvals: 2 },
          ],
          trustedRoot: workspace.folder.write("trusted_root.json", JSON.stringify(sigstore.json)),
          archive,
          alwaysInstall: ["team/*"],
          reconcileEvery: "2s",
        };
      },
    });
    await it.addNamespace("tools");
  });
  afterAll(() => it?.stop());

  test("a file waits for its second approver, and status and the page say whom", async () => {
    wide = await signed("wide");
    await upload(wide, ["", ".ci.sigstore.json"]);
    const waits = "from release, and waits for alice";
    await expect.poll(async () => (await run("status")).stdout).toMatch(new RegExp(`awaiting approval.*\n.*${waits}`));
    expect(await admits("wide")).toBe(false);

    const browser = await openBrowser();
    try {
      const page = await browser.newPage();
      await page.goto(it.stack.pageUrl);
      await page.getByText("awaiting approval").waitFor({ timeout: 60_000 });
      await page.getByLabel(`${path} in local`).click();
      await page.getByText(waits).waitFor();

      const waiting = run("status", "--wait", wide, "--as", path);
      await upload(wide, [".sigstore.json"]);
      expect(await waiting).toMatchObject({ status: 0, stdout: expect.stringContaining("by release and alice") });
      await page.getByLabel("agent in local: installed").click({ timeout: 60_000 });
      await page.getByText("It was approved by release and alice.").waitFor();
    } finally {
      await browser.close();
    }
  });

  test("a pod's admission, and the archive, name both approvers", async () => {
    const probe = pod({ metadata: { name: "approved" }, container: { image: "wide" } });
    await it.api.put(resourceOf(probe), probe);
    await it.api.delete(resourceOf(probe), "approved");
    await expect
      .poll(
        async () =>
          JSON.parse((await run("events", "--since", "1h", "--type", "admitted", "-o", "json")).stdout || "{}").data
            ?.grants,
      )
      .toMatchObject([{ signedBy: workflow, approvedBy: ["release", "alice"] }]);
    const { auditAnnotations } = await it.review(probe, { username: "ci", groups: ["system:masters"] });
    expect(auditAnnotations).toMatchObject({ signer: workflow, approvers: "release + alice" });
    expect((await run("status", "--at", new Date().toISOString())).stdout).toMatch(
      /agent +main\/team.* release and alice/,
    );
  });

  test("the wider version does not come back after NATS has lost everything, until an operator restores it", async () => {
    const narrow = await signed("narrow");
    await upload(narrow);
    expect((await run("status", "--wait", narrow, "--as", path, "--allow-holds")).status).toBe(0);
    await expect.poll(() => admits("wide")).toBe(false);

    await it.processes.stop("nats");
    rmSync(it.stack.workspace.folder.path("nats/jetstream"), { recursive: true });
    await upload(wide);
    it.processes.start("nats");
    await expect
      .poll(() => fileStatus().catch(() => undefined), { timeout: 60_000 })
      .toMatchObject({
        state: "refused",
        problems: expect.arrayContaining([expect.stringContaining("release and alice is a replay")]),
        lastGoodApprovedBy: [{ name: "release" }, { name: "alice" }],
      });
    expect([await admits("wide"), await admits("narrow")]).toEqual([false, true]);

    expect(await run("rollout", "restore", "team/*", "--by", "ops", "--reason", "going back")).toMatchObject({
      status: 0,
      stdout: expect.stringContaining("count again"),
    });
    await expect.poll(() => admits("wide")).toBe(true);
    expect((await run("events", "--since", "1h", "--type", "restored")).stdout).toContain("by ops: going back");
    expect((await run("rollout", "restore", path)).status).toBe(1);
  });
});
