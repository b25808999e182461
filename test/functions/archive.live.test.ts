import { afterAll, beforeAll, expect, test } from "vitest";
import { openArchive } from "../../clients/buckets/open.ts";
import { jetStreamBus } from "../../clients/nats/bus.ts";
import { readRecord } from "../../functions/runtime/records.ts";
import { startNats } from "../../infra/local/services/nats-server.ts";
import { unpackLines } from "../../rules/archive/lines.ts";
import { makeEvent } from "../../rules/events/event.ts";
import { MiB } from "../../schemas/limits.ts";
import { records } from "../../schemas/nats/records.ts";
import { streams, subjects } from "../../schemas/nats/subjects.ts";
import { startGcs } from "../support/gcs.ts";
import { startMinio } from "../support/minio.ts";
import { describeWith } from "../support/needs.ts";
import { steppedPipeline } from "../support/pipeline.ts";
import { testWorkspace } from "../support/workspace.ts";

const eventAt = (id, time, cluster = "eu") =>
  makeEvent(
    "static",
    { key: [id], subject: "s", time: Date.parse(time) },
    { cluster, workload: { kind: "Pod", namespace: "n", name: `é${id}` }, mode: "audit", needs: [] },
  );

describeWith(["nats-server", "minio"], "archive-events", () => {
  const workspace = testWorkspace();
  let connection;
  let minio;
  let gcs;

  const places = {
    "a folder": async (name) => ({ folder: workspace.folder.path(name) }),
    MinIO: async (name) => (await minio.createBucket(name)) && { url: `s3://${name}/trail`, endpoint: minio.endpoint },
    "the stand-in for GCS": async (name) => ({ url: `gs://archive/${name}`, endpoint: gcs.url }),
  };

  /** Each line's name, by its object. */
  async function contents(archive) {
    const read = async (path) => [
      path,
      unpackLines(path, (await archive.read(path, MiB)).bytes).map(({ data }) => data.workload.name),
    ];
    return Object.fromEntries(await Promise.all((await archive.pathsBelow("decisions/")).map(read)));
  }

  async function pipelineWith(archive) {
    const it = await steppedPipeline(connection);
    await (await connection.nats.jetstreamManager()).streams.purge(streams.events);
    it.clients.archive = archive ?? it.archive;
    return {
      ...it,
      // With no id, the stream keeps a repeat, as it does one that comes late.
      emit: (...events) =>
        Promise.all(events.map(({ subject, data }) => jetStreamBus(connection).publish(subject, data))),
      run: () => it.deliver(it.message(subjects.tick("archive-events"), { version: 1 })),
    };
  }

  beforeAll(async () => {
    const nats = await startNats(workspace);
    [connection, minio, gcs] = [
      await workspace.connect(nats.url, nats.pipelineCredentials),
      await startMinio(workspace),
      await startGcs(workspace.defer, ["archive"]),
    ];
  });
  afterAll(() => workspace.close());

  test.each(Object.keys(places))(
    "writes each event once to %s, through repeats, rival runs and lost progress",
    async (kind) => {
      const archive = await openArchive(await places[kind]("once"));
      const it = await pipelineWith(archive);
      const first = [
        eventAt(1, "2027-01-15T23:59:59Z"),
        eventAt(2, "2027-01-16T00:00:00Z"),
        eventAt(3, "2027-01-16T00:00:01Z", "us"),
      ];
      await it.emit(...first, first[0]);
      await Promise.all([it.run(), it.run(), it.run()]);
      await it.emit(...first, eventAt(4, "2027-01-16T00:00:30Z"));
      await it.run();
      await it.loseNats();
      await it.run();
      expect(await contents(archive)).toEqual({
        "decisions/date=2027-01-15/cluster=eu/2359-0.jsonl.gz": ["é1"],
        "decisions/date=2027-01-16/cluster=eu/0000-0.jsonl.gz": ["é2"],
        "decisions/date=2027-01-16/cluster=eu/0000-1.jsonl.gz": ["é4"],
        "decisions/date=2027-01-16/cluster=us/0000-0.jsonl.gz": ["é3"],
      });
      expect(await archive.create("decisions/date=2027-01-15/cluster=eu/2359-0.jsonl.gz", Buffer.from("x"))).toBe(
        false,
      );
    },
  );

  test("records that events were pushed out before it read them, and only then", async () => {
    const it = await pipelineWith(undefined);
    const progress = async () => (await readRecord(records.eventsArchived, undefined, it.clients)).value;
    async function archiveAt(now: number, keep: number) {
      it.clients.now = () => now;
      await it.emit(...[1, 2].map((id) => eventAt(now + id, "2027-01-15T12:00:00Z")));
      await (await connection.nats.jetstreamManager()).streams.purge(streams.events, { keep });
      await it.run();
      return (await progress()).lostAt;
    }
    const now = Date.now();
    const before = await archiveAt(now, 2);
    expect(await archiveAt(now + 10, 2)).toBe(before);
    expect(await archiveAt(now + 20, 1)).toBe(now + 20);
  });

  test("loses nothing to an outage, a lost answer or a damaged object, and asks nothing when there is no news", async () => {
    const it = await pipelineWith(undefined);
    const { archive } = it;
    archive.files.set("decisions/date=2027-01-15/cluster=eu/1200-0.jsonl.gz", "junk");
    await it.emit(eventAt(1, "2027-01-15T12:00:00Z"));
    const create = archive.create.bind(archive);
    archive.create = (...args) => create(...args).then(() => Promise.reject(new Error("timed out")));
    await expect(it.run()).rejects.toThrow("timed out");
    archive.create = create;
    await it.run();
    const { calls } = archive;
    await it.run();
    expect(archive.calls).toBe(calls);
    archive.files.delete("decisions/date=2027-01-15/cluster=eu/1200-0.jsonl.gz");
    expect(Object.values(await contents(archive))).toEqual([["é1"]]);
  });
});
