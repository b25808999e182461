import { expect, onTestFinished, test } from "vitest";
import { jetStreamBus } from "../../clients/nats/bus.ts";
import { scratchPrefix } from "../../clients/nats/scratch.ts";
import { jetStreamCatalog, jetStreamState } from "../../clients/nats/store.ts";
import { ensureStreams } from "../../clients/nats/streams.ts";
import { turnStream } from "../../clients/nats/turn.ts";
import { withCatalog } from "../../infra/local/services/catalog-client.ts";
import { startNats } from "../../infra/local/services/nats-server.ts";
import { startPipeline } from "../../infra/local/services/pipeline.ts";
import { allowlistNames } from "../../rules/sync/content.ts";
import { messageOf } from "../../schemas/errors.ts";
import { KiB, MiB } from "../../schemas/limits.ts";
import { streams, subjects } from "../../schemas/nats/subjects.ts";
import { hallpass } from "../support/command.ts";
import { doctor } from "../support/doctor.ts";
import { describeWith } from "../support/needs.ts";
import { allowlist, yaml } from "../support/objects.ts";
import { flood, floodsOn, limitNats } from "../support/small-nats.ts";
import { testWorkspace } from "../support/workspace.ts";

async function natsOf(bytes: number) {
  const workspace = testWorkspace();
  onTestFinished(() => workspace.close());
  const nats = await startNats(workspace);
  const it = {
    ...workspace,
    nats,
    open: () => workspace.connect(nats.url, nats.pipelineCredentials),
    async resize(bytes: number) {
      await limitNats(workspace, nats, bytes);
      it.connection = await it.open();
      it.streams = (await it.connection.nats.jetstreamManager()).streams;
    },
    limits: async () =>
      Object.fromEntries((await it.streams.list().next()).map(({ config }) => [config.name, config.max_bytes])),
    reserved: async () => Object.values(await it.limits()).reduce((total, bytes) => total + bytes),
    revoke: () => hallpass(["revoke", "old", "--reason", "test", "--dir", workspace.folder.root]),
    check: async (name: string) => (await doctor(["--dir", workspace.folder.root])).checks[name],
  };
  await it.resize(bytes);
  return it;
}

describeWith(["nats-server"], "NATS's storage", () => {
  test("after floods of everything, each as large as the disk, a worker starts, an upload arrives and revoke works", async () => {
    const it = await natsOf(64 * MiB);
    await ensureStreams(it.connection, 1);
    const { catalog, ...floods } = await floodsOn(it.connection);
    const refusals = {};
    for (const [name, send] of Object.entries(floods)) {
      const refusal = await flood(send, 64 * MiB);
      if (refusal) refusals[name] = messageOf(refusal);
    }
    const namesTheDisk = expect.stringMatching(/its share of NATS's disk.* larger disk/);
    expect(refusals).toEqual({ reports: namesTheDisk, state: namesTheDisk });

    startPipeline(it, it.nats, { reconcileEvery: "1s" });
    it.folder.write("bucket/new.yaml", yaml(allowlist({ name: "new" })));
    await withCatalog(it, it.nats, async (feed) => {
      feed.follow([{ source: "bucket", path: "", below: true }]);
      const names = () => [...feed.mirror.entries.values()].flatMap(({ value }) => allowlistNames(value));
      await expect.poll(names).toEqual(["new"]);
    });
    expect(await it.check("nats-storage")).toMatchObject({
      result: "fault",
      details: [expect.stringContaining(streams.reports), expect.stringContaining(streams.state)],
    });

    await it.processes.stop("worker");
    startPipeline(it, it.nats, { reconcileEvery: "1d", clusters: [] });
    expect(messageOf(await flood(catalog, 64 * MiB))).toEqual(namesTheDisk);
    expect(await it.revoke()).toMatchObject({ status: 0 });
    expect((await (await jetStreamCatalog(it.connection)).get("revocations.old")).bytes).toBeDefined();
  });

  test("in a full bucket a record can be replaced, but cannot grow beyond a removal's size", async () => {
    const it = await natsOf(64 * MiB);
    await ensureStreams(it.connection, 1);
    // A store that is kept would go by a size that it read before the flood.
    const [state, catalog] = [jetStreamState, jetStreamCatalog];
    async function replace(open, key: string, size: number) {
      const store = await open(it.connection);
      return store.put(key, Buffer.alloc(size), (await store.get(key)).revision);
    }
    await Promise.all([replace(state, "nodes.a.b.0", 5000), replace(catalog, "files.a.b", 500)]);
    const floods = await floodsOn(it.connection);
    for (const send of [floods.state, floods.catalog]) await flood(send, 64 * MiB);
    expect(await replace(state, "clusters.new.0", 200 * KiB)).toBe(true);
    expect(await replace(catalog, "revocations.new", 100 * KiB)).toBe(true);
    expect(await replace(state, "nodes.a.b.0", 5000)).toBe(true);
    await expect(replace(state, "nodes.a.b.0", 5001)).rejects.toMatchObject({ code: "invalid" });
    expect(await replace(catalog, "files.a.b", 2000)).toBe(true);
    await expect(replace(catalog, "files.a.b", 17 * KiB)).rejects.toThrow("no room for files.a.b");
  });

  test("programs' functions take no more than half of the state, and leave room for builds and findings", async () => {
    const it = await natsOf(64 * MiB);
    await ensureStreams(it.connection, 1);
    const state = await jetStreamState(it.connection);
    let count = 0;
    const put = (kind: string) => state.put(`${kind}.${count++}`, Buffer.alloc(128 * KiB), 0);
    expect(messageOf(await flood(() => put("functions"), 64 * MiB))).toContain("no room for functions.");
    const { config, state: used } = await it.streams.info(streams.state);
    expect([used.bytes / config.max_bytes, await put("builds"), await put("findings")]).toEqual([
      expect.closeTo(0.5, 1),
      true,
      true,
    ]);
  });

  test("streams without a limit get one and lose nothing, and an operator's stays, also when the rest follow the disk", async () => {
    const it = await natsOf(128 * MiB);
    await it.streams.add({ name: streams.events, subjects: [subjects.events("*", "*")], max_msgs: 777 });
    await it.streams.add({ name: streams.reports, subjects: [subjects.reports("*", "*")] });
    await it.streams.add({ name: streams.work, subjects: [subjects.work], max_bytes: 3 * MiB });
    await flood((await floodsOn(it.connection)).events, 60 * MiB);
    const { state } = await it.streams.info(streams.events);

    await ensureStreams(it.connection, 1);
    const before = await it.limits();
    expect(before[streams.events]).toBeGreaterThan(state.bytes + 2 * MiB);
    expect(await it.streams.info(streams.events)).toMatchObject({
      config: { max_msgs: 777 },
      state: { messages: state.messages },
    });
    expect((await it.streams.info(streams.reports)).config.discard).toBe("new");
    await ensureStreams(it.connection, 1);
    expect(await it.limits()).toEqual(before);

    await it.streams.update(streams.deadLetters, { max_bytes: 5 * MiB });
    await it.streams.update(streams.runtimeEvents, { max_bytes: -1 });
    await it.resize(2048 * MiB);
    await ensureStreams(it.connection, 1);
    const after = await it.limits();
    expect(after).toMatchObject({
      [streams.work]: 3 * MiB,
      [streams.deadLetters]: 5 * MiB,
      [streams.runtimeEvents]: -1,
    });
    for (const name of [streams.events, streams.state]) expect(after[name]).toBeGreaterThan(200 * MiB);
  });

  test("the fixed limits of release 0.1.0 give way, so that the catalog gets what a new one would", async () => {
    const it = await natsOf(1024 * MiB);
    await it.streams.add({ name: streams.runtimeReports, subjects: ["a"], max_bytes: 256 * MiB });
    await it.streams.add({ name: streams.runtimeEvents, subjects: ["b"], max_bytes: 512 * MiB });
    await ensureStreams(it.connection, 1);
    const limits = await it.limits();
    expect(limits[streams.catalog]).toBeGreaterThan(56 * MiB);
    expect(limits[streams.runtimeEvents]).toBe(limits[streams.catalog]);
  });

  test("writers that start together, after one was killed while measuring, come to reserve about half", async () => {
    const it = await natsOf(1024 * MiB);
    await it.streams.add({ name: `${scratchPrefix}left`, max_bytes: 1000 * MiB });
    const requests = [];
    it.connection.nats.subscribe("$JS.API.STREAM.*.*", { callback: (_, { subject }) => requests.push(subject) });
    await it.connection.nats.flush();
    await Promise.all([1, 2, 3, 4].map(async () => ensureStreams(await it.open(), 1)));
    await it.connection.nats.flush();
    // Two of either at once can make NATS miscount.
    for (const request of [`DELETE.${scratchPrefix}left`, `CREATE.${streams.catalog}`])
      expect(requests.filter((subject) => subject.endsWith(request))).toHaveLength(1);
    await ensureStreams(it.connection, 1);
    expect(Object.keys(await it.limits()).sort()).toEqual(Object.values(streams).sort());
    expect(await it.reserved()).toBeGreaterThan(340 * MiB);
    expect(await it.reserved()).toBeLessThanOrEqual(512 * MiB);
  });

  test("when something else has filled it, a command and a worker's log name the disk", async () => {
    const it = await natsOf(64 * MiB);
    await ensureStreams(it.connection, 1);
    await it.streams.add({ name: "other" });
    await flood((data) => jetStreamBus(it.connection).publish("other", data), 128 * MiB);
    startPipeline(it, it.nats);
    const words = /NATS's disk is full, or its storage limit is reached .* raise max_file_store/;
    expect(await it.revoke()).toMatchObject({ status: 2, stderr: expect.stringMatching(words) });
    await it.processes.waitForLog("worker", "NATS's disk is full", it.signal);
  });

  test("revoke leaves the limits to a worker, and so waits for nobody's turn", async () => {
    const it = await natsOf(64 * MiB);
    await ensureStreams(it.connection, 1);
    startPipeline(it, it.nats, { clusters: [] });
    await it.processes.stop("worker");
    await it.streams.add({ name: turnStream, description: "killed", max_bytes: KiB });
    const before = await it.limits();
    await it.resize(2048 * MiB);
    await it.revoke();
    expect((await (await jetStreamCatalog(it.connection)).get("revocations.old")).bytes).toBeDefined();
    expect(await it.limits()).toEqual(before);
  });

  test("a NATS that is too small for the streams says so, and 17 MiB are enough", async () => {
    const it = await natsOf(8 * MiB);
    expect(await ensureStreams(it.connection, 1).catch(messageOf)).toContain("larger disk");
    const least = await natsOf(17 * MiB);
    await ensureStreams(least.connection, 1);
    expect(Object.keys(await least.limits()).sort()).toEqual(Object.values(streams).sort());
  });
});
