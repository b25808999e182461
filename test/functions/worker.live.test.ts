import { mkdirSync, renameSync, rmSync } from "node:fs";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { readPipelineConfig } from "../../cli/config/read.ts";
import { silentLog } from "../../clients/logs/silent.ts";
import { jetStreamBus } from "../../clients/nats/bus.ts";
import { readSetup } from "../../functions/hosts/setup.ts";
import { runWorker } from "../../functions/hosts/worker.ts";
import { sendHint } from "../../functions/runtime/triggers.ts";
import { withCatalog } from "../../infra/local/services/catalog-client.ts";
import { startNats } from "../../infra/local/services/nats-server.ts";
import { ensureKeys } from "../../infra/local/services/pipeline.ts";
import { keyFiles } from "../../infra/operator/layout.ts";
import { allowlistNames } from "../../rules/sync/content.ts";
import { streams, subjects } from "../../schemas/nats/subjects.ts";
import { deadLetterHeaders } from "../../schemas/nats/work.ts";
import { describeWith } from "../support/needs.ts";
import { allowlist, yaml } from "../support/objects.ts";
import { testWorkspace } from "../support/workspace.ts";

describeWith(["nats-server"], "two workers on JetStream", () => {
  const workspace = testWorkspace();
  const logs = [[], []];
  let nats;
  let connection;
  let setup;

  const logged = (message) => logs.flat().filter((line) => line.message.includes(message));
  const upload = (path, name) => workspace.folder.write(`bucket/${path}`, yaml(allowlist({ name })));
  const following = (use) =>
    withCatalog(workspace, nats, (catalog) => {
      catalog.follow([{ source: "bucket", path: "", below: true }]);
      return use(() => [...catalog.mirror.entries.values()].flatMap(({ value }) => allowlistNames(value)));
    });
  async function lastDeadLetter(name) {
    const manager = await connection.nats.jetstreamManager();
    const letter = await manager.streams.getMessage(streams.deadLetters, { last_by_subj: subjects.deadLetters(name) });
    const headers = Object.entries(deadLetterHeaders).map(([field, header]) => [
      field,
      decodeURIComponent(letter.header.get(header)),
    ]);
    return { ...Object.fromEntries(headers), body: letter.string() };
  }

  beforeAll(async () => {
    nats = await startNats(workspace);
    connection = await workspace.connect(nats.url, nats.pipelineCredentials);
    ensureKeys(workspace.folder);
    for (const folder of ["bucket", "flaky"]) mkdirSync(workspace.folder.path(folder));
    const settings = {
      version: 1,
      nats: { url: nats.url, credentials: nats.pipelineCredentials },
      keys: keyFiles,
      sources: ["bucket", "flaky"].map((name) => ({ name, folder: name })),
      clusters: [{ name: "local" }],
      reconcileEvery: "1d",
      retryDelays: ["100ms", "400ms"],
    };
    setup = await readSetup(await readPipelineConfig(workspace.folder.write("hallpass.yaml", yaml(settings))));
    for (const lines of logs) {
      const record = (fields, message = fields) => lines.push({ ...fields, message, at: performance.now() });
      const running = runWorker(setup, { debug: record, info: record, warn: record, error: record }, workspace.signal);
      workspace.defer(() => running);
    }
    await workspace.processes.waitUntil(
      "nats",
      async () => logged("has started").length === 2 && logged("settings").length > 0,
    );
    // The one that loses the race to record their settings takes no work until it looks again, a second later.
    const { consumers } = await connection.nats.jetstreamManager();
    await workspace.processes.waitUntil(
      "nats",
      async () => (await consumers.info(streams.work, "publish")).num_waiting >= 2,
    );
  });
  afterAll(() => workspace.close());

  test("share the files between them, and publish each once", () =>
    following(async (names) => {
      for (let at = 0; at < 200; at++) upload(`${at}.yaml`, `n${at}`);
      // Both workers hear of each file, and share one thread, so this is seconds of work even on an idle machine.
      await expect.poll(() => names().length, { timeout: 120_000 }).toBe(200);
      await expect.poll(() => logged("published a file").length).toBe(200);
      for (const lines of logs) expect(lines.some(({ message }) => message === "published a file")).toBe(true);
    }));

  test("say of every file that its folder was emptied, and take the original back with no reconcile", () =>
    withCatalog(workspace, nats, async (catalog) => {
      catalog.follow([{ source: "bucket", path: "", below: true }]);
      const count = (counts) => () => [...catalog.mirror.entries.values()].filter(({ value }) => counts(value)).length;
      const [folder, away] = ["bucket", "away"].map((name) => workspace.folder.path(name));
      renameSync(folder, away);
      mkdirSync(folder);
      await expect
        .poll(
          count(({ removal }) => removal?.emptied),
          { timeout: 120_000 },
        )
        .toBe(200);
      rmSync(folder, { recursive: true });
      renameSync(away, folder);
      await expect
        .poll(
          count(({ content }) => content),
          { timeout: 120_000 },
        )
        .toBe(200);
    }));

  test("back off, move what keeps failing to the dead letters, and hold up no other file", () =>
    following(async (names) => {
      rmSync(workspace.folder.path("flaky"), { recursive: true });
      await sendHint(jetStreamBus(connection), { source: "flaky", path: "a.yaml" });
      upload("meanwhile.yaml", "meanwhile");

      await expect
        .poll(() => lastDeadLetter("verify-upload"))
        .toMatchObject({
          attempts: "3",
          subject: subjects.hints,
          error: expect.stringContaining("flaky does not exist"),
          body: expect.stringContaining("a.yaml"),
        });
      const tries = [...logged("tried again"), ...logged("gave up")]
        .filter((line) => line.function === "verify-upload")
        .sort((a, b) => a.at - b.at);
      expect(tries.map(({ afterMs }) => afterMs)).toEqual([100, 400, undefined]);
      expect(tries[2].at - tries[0].at).toBeGreaterThan(450);
      await expect.poll(names).toContain("meanwhile");
      mkdirSync(workspace.folder.path("flaky"));
    }));

  test("do not retry a message that can never succeed", async () => {
    await jetStreamBus(connection).publish(subjects.verdicts, Buffer.from("junk\r\n"));
    await expect.poll(() => lastDeadLetter("publish")).toMatchObject({ attempts: "1", body: "junk\r\n" });
  });

  test("stand by for a worker with newer settings, in place of undoing its work", async () => {
    const stop = new AbortController();
    const config = { ...setup.config, approvedPaths: [] };
    const newer = runWorker({ ...setup, config }, silentLog, stop.signal);
    onTestFinished(() => stop.abort());
    await expect.poll(() => logged("stands by").length).toBe(2);
    await withCatalog(workspace, nats, async ({ mirror }) => {
      for (const _ of [1, 2, 3, 4])
        await jetStreamBus(connection).publish(subjects.tick("reconcile"), Buffer.from('{"version":1}'));
      await expect.poll(() => mirror.settings?.value.approvedPaths).toEqual([[]]);
    });
    stop.abort();
    await newer;
    await (await connection.nats.jetstreamManager()).streams.purge(streams.state);
    await withCatalog(workspace, nats, ({ mirror }) =>
      expect.poll(() => mirror.settings?.value.approvedPaths).toEqual([["gke://*"]]),
    );
  });

  test("rebuild the catalog when NATS has lost everything, and a reader follows them there", () =>
    following(async (names) => {
      await expect.poll(names).toContain("n0");
      await workspace.processes.stop("nats");
      rmSync(workspace.folder.path("nats/jetstream"), { recursive: true });
      upload("0.yaml", "after-the-loss");
      workspace.processes.start("nats");
      await expect.poll(names).toContain("after-the-loss");
    }));
});
