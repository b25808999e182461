import { readFileSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { readPipelineConfig } from "../../cli/config/read.ts";
import { silentLog } from "../../clients/logs/silent.ts";
import { createClients } from "../../functions/hosts/clients.ts";
import { readSetup } from "../../functions/hosts/setup.ts";
import { runWorker } from "../../functions/hosts/worker.ts";
import { publishRevocation } from "../../functions/revocations/request.ts";
import { listValues } from "../../functions/runtime/records.ts";
import { startNats } from "../../infra/local/services/nats-server.ts";
import { ensureKeys } from "../../infra/local/services/pipeline.ts";
import { keyFiles } from "../../infra/operator/layout.ts";
import { sha256 } from "../../rules/catalog/keys.ts";
import { records } from "../../schemas/nats/records.ts";
import { hallpass } from "../support/command.ts";
import { describeWith } from "../support/needs.ts";
import { allowlist, digest, documentsIn, yaml } from "../support/objects.ts";
import { revocationOf } from "../support/signing.ts";
import { testWorkspace } from "../support/workspace.ts";

describeWith(["nats-server"], "hallpass revoke, in a fleet whose cluster has never reported", () => {
  const workspace = testWorkspace();
  const good = yaml(
    allowlist({ name: "agent", entry: { image: `agent@${digest("a")}` } }),
    allowlist({ name: "helper" }),
  );
  const refused = "kind: WorkloadAllowlist\nnonsense: 1";
  const policy = readFileSync("examples/tracing/watch-pods.yaml");
  let clients;

  const run = (...args) => hallpass([...args, "--dir", workspace.folder.root]);
  const revoke = (...args) => run("revoke", ...args, "--reason", "a test", "--timeout", "100ms");
  const revoked = async () => (await listValues(records.revocation, clients)).filter(({ lifted }) => !lifted);

  beforeAll(async () => {
    const nats = await startNats(workspace);
    ensureKeys(workspace.folder);
    workspace.folder.write("bucket/team/agent.yaml", good);
    workspace.folder.write("policies/watch.yaml", policy);
    const settings = {
      version: 1,
      nats: { url: nats.url, credentials: nats.pipelineCredentials },
      keys: keyFiles,
      sources: [
        { name: "main", folder: "bucket" },
        { name: "policies", folder: "policies", kinds: ["TracingPolicy", "TracingPolicyNamespaced"] },
      ],
      clusters: [{ name: "away" }],
    };
    const setup = await readSetup(await readPipelineConfig(workspace.folder.write("hallpass.yaml", yaml(settings))));
    const running = runWorker(setup, silentLog, workspace.signal);
    workspace.defer(() => running);
    clients = await createClients(setup, await workspace.connect(nats.url, nats.pipelineCredentials), silentLog);
    const count = async (part) =>
      (await listValues(records.entry, clients).catch(() => [])).filter((it) => it[part]).length;
    await workspace.processes.waitUntil("nats", async () => (await count("content")) === 2);
    workspace.folder.write("bucket/team/agent.yaml", refused);
    await workspace.processes.waitUntil("nats", async () => (await count("refusal")) === 1);
  });
  afterAll(() => workspace.close());

  test.each([`sha256:${sha256(good)}`, sha256(refused).toUpperCase(), "agent.yaml", "team/agent.yaml"])(
    "%s is refused, with the right commands",
    async (target) => {
      const commands = ["agent", "helper"].map((name) => `  hallpass revoke ${name} --reason 'a test'\n`).join("");
      expect(await revoke(target)).toMatchObject({
        status: 2,
        stderr: expect.stringContaining(`main/team/agent.yaml:\n${commands}`),
      });
      expect(await revoked()).toEqual([]);
    },
  );

  test("so are a tracing policy's name, and a path that no file has", async () => {
    expect([await revoke(documentsIn(policy)[0].metadata.name), await revoke("no/such.yaml")]).toMatchObject([
      { status: 2, stderr: expect.stringContaining("take it out of policies/watch.yaml") },
      { status: 2, stderr: expect.stringContaining("neither") },
    ]);
    expect(await revoked()).toEqual([]);
  });

  test("a revocation and its lifting exit 1 and stand, and status does not list the lifting", async () => {
    const unconfirmed = (what) => ({
      status: 1,
      stdout: expect.stringContaining(`Not confirmed by away (never reported). The ${what} stands`),
    });
    expect([await revoke("agent"), await revoked()]).toMatchObject([unconfirmed("revocation"), [{ target: "agent" }]]);
    expect([await revoke("agent", "--lift"), await revoked()]).toMatchObject([unconfirmed("lifting"), []]);
    expect((await run("status", "-o", "json")).json().revocations).toEqual([]);
  });

  test("a file's hash that an earlier release revoked can be lifted", async () => {
    const target = `sha256:${sha256(good)}`;
    await publishRevocation(target, () => revocationOf(target), clients);
    expect([(await revoke(target, "--lift", "-o", "json")).json().lifted, await revoked()]).toEqual([true, []]);
  });

  test("it says when nothing matches, and an uploaded file cannot shield an image", async () => {
    expect((await revoke("future")).stdout).toContain("Nothing matches it: no file has an allowlist of this name");
    const matchesNothing = async (target) => (await revoke(target, "-o", "json")).json().matchesNothing;
    const targets = ["helper", digest("a"), digest("b"), `agent@sha256:${sha256(refused)}`];
    expect(await Promise.all(targets.map(matchesNothing))).toEqual([undefined, undefined, true, true]);
    expect(await revoked()).toHaveLength(5);
  });
});
