import { rmSync } from "node:fs";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { jetStreamState } from "../../clients/nats/store.ts";
import { ensureStreams } from "../../clients/nats/streams.ts";
import { startNats } from "../../infra/local/services/nats-server.ts";
import { freePort, loopback } from "../../infra/processes/ports.ts";
import { installedProgram } from "../../infra/programs/programs.ts";
import { subjects } from "../../schemas/nats/subjects.ts";
import { describeWith } from "../support/needs.ts";
import { testWorkspace } from "../support/workspace.ts";

describeWith(["nats-server"], "a key-value bucket", () => {
  const workspace = testWorkspace();
  afterAll(() => workspace.close());

  test("it can be opened while JetStream does not answer, as at a worker's start during an election", async () => {
    const [port, other] = [await freePort(), testWorkspace()];
    onTestFinished(() => other.close());
    other.processes.start("bare", {
      command: installedProgram("nats-server"),
      args: ["-a", loopback, "-p", String(port)],
    });
    const store = await jetStreamState(await other.connect(`nats://${loopback}:${port}`));
    await expect(store.get("key")).rejects.toThrow("503");
  });

  async function openEmpty() {
    const own = testWorkspace();
    onTestFinished(() => own.close());
    const nats = await startNats(own);
    const connection = await own.connect(nats.url, nats.pipelineCredentials);
    await ensureStreams(connection, 1);
    return { connection, store: await jetStreamState(connection) };
  }

  test("a listing misses no key that is written again during it", async () => {
    const { store } = await openEmpty();
    const keys = new Set();
    for await (const { key } of store.values()) keys.add(key);
    expect(keys.size).toBe(0);
    for (let at = 0; at < 150; at++) await store.put(`key.${at}`, Buffer.alloc(500_000), 0);
    for await (const { key } of store.values())
      if (keys.add(key).size === 1)
        await Promise.all([store.put("new", Buffer.of(1), 0), store.put("key.149", Buffer.of(1), 150)]);
    expect(keys).toContain("key.149");
  });

  test("a listing ends even if its last value is forgotten during it", async () => {
    const [{ store }, keys] = [await openEmpty(), []];
    await Promise.all(["first", "last"].map((key) => store.put(key, Buffer.of(1), 0)));
    for await (const { key, revision } of store.values()) {
      keys.push(key);
      if (key === "last") await store.forget(key, revision);
    }
    expect(keys).toEqual(["first", "last"]);
  });

  test("one cluster cannot fill the queue of runtime reports for the others", async () => {
    const jetStream = (await openEmpty()).connection.nats.jetstream();
    const send = (cluster) => jetStream.publish(subjects.runtimeReports(cluster), Buffer.alloc(1_000_000));
    await expect(async () => {
      for (;;) await send("flooding");
    }).rejects.toThrow();
    await expect(send("other")).resolves.toMatchObject({ duplicate: false });
  });

  test("a listing that the server's loss of its data cuts short fails, and neither hangs nor passes for whole", async () => {
    const nats = await startNats(workspace);
    const connection = await workspace.connect(nats.url, nats.pipelineCredentials);
    await ensureStreams(connection, 1);
    const store = await jetStreamState(connection);
    // More than the server sends before it waits for the reader.
    for (let at = 0; at < 150; at++) await store.put(`key.${at}`, Buffer.alloc(500_000), 0);
    async function list() {
      for await (const { key } of store.values()) {
        if (key !== "key.0") continue;
        await workspace.processes.stop("nats", "SIGKILL");
        rmSync(workspace.folder.path("nats/jetstream"), { recursive: true });
        workspace.processes.start("nats");
      }
    }
    await expect(list()).rejects.toThrow("NATS did not give all of hallpass-state");
  });
});
