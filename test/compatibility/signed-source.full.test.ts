import { readFileSync } from "node:fs";
import { afterAll, expect, test } from "vitest";
import { freePort, isListening, loopback } from "../../infra/processes/ports.ts";
import { runToEnd } from "../../infra/processes/run.ts";
import { commandFile } from "../../infra/programs/package-root.ts";
import { installedProgram } from "../../infra/programs/programs.ts";
import { sha256 } from "../../rules/catalog/keys.ts";
import { approver } from "../support/approvers.ts";
import { outputOf } from "../support/command.ts";
import { describeWith } from "../support/needs.ts";
import { documentsIn, yaml } from "../support/objects.ts";
import { textOf } from "../support/signed-source.ts";
import { testWorkspace } from "../support/workspace.ts";
import { installRelease, releases } from "./releases.ts";

for (const { format, commit } of releases) {
  describeWith(["nats-server"], `a signed source that stored format ${format}, opened by this tree`, () => {
    const workspace = testWorkspace();
    const [{ folder, processes }, key] = [workspace, approver("key")];
    const run = (command, ...args) => outputOf(runToEnd(process.execPath, [command, ...args], { cwd: folder.root }));
    const files = async (command) => JSON.parse(await run(command, "status", "-o", "json")).files;
    const startWorker = (command) =>
      processes.start("worker", { command: process.execPath, args: [command, "worker"], cwd: folder.root });
    function upload(path, version, signature = key.sign(textOf(version))) {
      folder.write(`bucket/${path}`, textOf(version));
      folder.write(`bucket/${path}.sigstore.json`, signature);
    }
    afterAll(() => workspace.close());

    test("keeps its files and their last good versions, which then cannot be replayed", {
      timeout: 900_000,
    }, async () => {
      const [released, port, old] = [await installRelease(commit), await freePort(), key.sign(textOf("v1"))];
      await run(released, "init", "--nats-url", `tls://${loopback}:${port}`);
      const [config] = documentsIn(readFileSync(folder.path("hallpass.yaml")));
      config.sources[0].signedBy = [folder.write("key.pub", key.pem)];
      folder.write("hallpass.yaml", yaml(config));
      upload("a.yaml", "v1", old);
      upload("b.yaml", "v3");
      processes.start("nats", {
        command: installedProgram("nats-server"),
        args: ["-c", folder.path("nats/server.conf")],
      });
      await processes.waitUntil("nats", () => isListening(port));
      startWorker(released);
      await expect.poll(() => files(released)).toMatchObject([{ state: "verified" }, { state: "verified" }]);
      folder.write("bucket/b.yaml", "unsigned: true");
      await expect.poll(() => files(released)).toMatchObject([{}, { state: "refused" }]);
      const [{ generation }] = await files(released);
      await processes.stop("worker");

      startWorker(commandFile);
      await expect.poll(async () => (await files(commandFile))[0].generation).toBeGreaterThan(generation);
      const approvers = [{ signedBy: key.signer.id }];
      expect(await files(commandFile)).toMatchObject([
        { state: "verified", signedBy: key.signer.id, approvedBy: approvers },
        { state: "refused", allowlists: [{ name: "agent" }], lastGoodApprovedBy: approvers },
      ]);
      expect(await run(commandFile, "events", "--since", "1h", "--type", "removed")).toBe("");

      upload("a.yaml", "v2");
      await expect.poll(async () => (await files(commandFile))[0].sha256).toBe(sha256(textOf("v2")));
      await expect.poll(async () => (await files(commandFile))[0].state).toBe("verified");
      upload("a.yaml", "v1", old);
      await expect.poll(async () => (await files(commandFile))[0].problems.join()).toContain("is a replay");
    });
  });
}
