import { randomUUID } from "node:crypto";
import { connect, headers } from "nats";
import { afterAll, beforeAll, expect, test } from "vitest";
import { Sender } from "../../agents/cluster/runtime/sender.ts";
import { systemClock } from "../../clients/control/clock.ts";
import { jetStreamBus } from "../../clients/nats/bus.ts";
import { Connection } from "../../clients/nats/connection.ts";
import { createUserSeed, publicKeyOfSeed } from "../../clients/nats/credentials.ts";
import { jetStreamCatalog } from "../../clients/nats/store.ts";
import { ensureStreams } from "../../clients/nats/streams.ts";
import { startNats } from "../../infra/local/services/nats-server.ts";
import { notifierUser } from "../../infra/nats/accounts.ts";
import { limits } from "../../schemas/limits.ts";
import { directRead, inboxPrefix, streams, subjects } from "../../schemas/nats/subjects.ts";
import { describeWith } from "../support/needs.ts";
import { makeKeys } from "../support/signing.ts";
import { testWorkspace } from "../support/workspace.ts";

/** The library waits only a second for an answer. */
const patiently = { timeout: 30_000 };

describeWith(["nats-server"], "NATS accounts", () => {
  const workspace = testWorkspace();
  const guarded = [
    subjects.catalogStore("keys"),
    subjects.verdicts,
    subjects.hints,
    subjects.deadLetters("x"),
    subjects.stateStore("x"),
    subjects.events("denied", "local"),
    subjects.reports("other", "status"),
    "hallpass.reports.local.made-up",
  ];
  const readKeys = JSON.stringify({ last_by_subj: subjects.catalogStore("keys") });
  let nats;
  let pipeline;

  async function counts() {
    const manager = await pipeline.nats.jetstreamManager();
    const states = await Promise.all(
      Object.values(streams).map(async (name) => [name, (await manager.streams.info(name)).state]),
    );
    return Object.fromEntries(states.map(([name, { last_seq, consumer_count }]) => [name, last_seq + consumer_count]));
  }

  beforeAll(async () => {
    nats = await startNats(workspace, [
      { name: "other", nkey: publicKeyOfSeed(workspace.folder.keep("other.nk", createUserSeed)) },
    ]);
    pipeline = await workspace.connect(nats.url, nats.pipelineCredentials);
    await ensureStreams(pipeline, 1);
    await (await jetStreamCatalog(pipeline)).put("keys", Buffer.from("genuine"), 0);
  });
  afterAll(() => workspace.close());

  test("a client without a credential is refused", async () => {
    await expect(connect({ servers: nats.url })).rejects.toThrow(/Authorization/i);
  });

  test("a cluster reads the catalog, and writes nothing, even by aiming a reply", async () => {
    const before = await counts();
    const { nats: cluster } = await workspace.connect(nats.url, nats.clusterCredentials, inboxPrefix("local"));
    for (const subject of guarded) {
      cluster.publish(subject, "forged");
      cluster.publish(subjects.catalogRead, readKeys, { reply: subject });
    }
    cluster.publish(
      `$JS.API.CONSUMER.CREATE.${streams.catalog}`,
      JSON.stringify({ stream_name: streams.catalog, config: {} }),
      { reply: "r" },
    );

    // The server answers in order, so this reply comes after any of those took effect.
    expect((await cluster.request(subjects.catalogRead, readKeys, patiently)).string()).toBe("genuine");
    expect(await counts()).toEqual(before);
  });

  const asCluster = async () => (await workspace.connect(nats.url, nats.clusterCredentials, inboxPrefix("local"))).nats;
  const ownReports = subjects.reports("local", "status");

  test("nor by aiming JetStream's acknowledgement of its own report", async () => {
    const [before, cluster] = [await counts(), await asCluster()];
    for (const subject of guarded) cluster.publish(ownReports, "report", { reply: subject });
    await cluster.request(ownReports, "report", patiently);
    expect(await counts()).toEqual({ ...before, [streams.reports]: before[streams.reports] + guarded.length + 1 });
  });

  test("a cluster cannot push out another's reports, by a flood or by a header", async () => {
    const other = await workspace.connect(nats.url, workspace.folder.path("other.nk"), inboxPrefix("other"));
    await jetStreamBus(other).publish(subjects.reports("other", "status"), Buffer.from("genuine"));

    const cluster = await asCluster();
    const rollup = headers();
    rollup.set("Nats-Rollup", "all");
    cluster.publish(ownReports, "", { headers: rollup });
    for (let at = 0; at < 2000; at++) cluster.publish(ownReports, "flood");
    await expect(cluster.jetstream().publish(ownReports, Buffer.alloc(limits.reportBytes + 1))).rejects.toThrow();

    const manager = await pipeline.nats.jetstreamManager();
    const { state } = await manager.streams.info(streams.reports, { subjects_filter: ">" });
    expect(state.subjects).toEqual({ [ownReports]: 500, [subjects.reports("other", "status")]: 1 });
  });

  test("nor by claiming a message id first, since a report has none", async () => {
    const other = await workspace.connect(nats.url, workspace.folder.path("other.nk"), inboxPrefix("other"));
    const report = { cluster: "other", id: randomUUID(), decisions: [], dropped: 0 };
    await (await asCluster()).jetstream().publish(ownReports, Buffer.from("x"), { msgID: report.id });
    const bus = Promise.resolve(jetStreamBus(other));
    await new Sender({ cluster: "other", signer: makeKeys().signer, bus, clock: systemClock }).send(
      "decisions",
      report,
    );
    const stored = await (await pipeline.nats.jetstreamManager()).streams.getMessage(streams.reports, {
      last_by_subj: subjects.reports("other", "decisions"),
    });
    expect([stored.data.length > 0, stored.header?.get("Nats-Msg-Id") || undefined]).toEqual([true, undefined]);
  });

  test("a cluster cannot read events, state or others' reports", async () => {
    const cluster = await asCluster();
    for (const stream of [streams.events, streams.state, streams.reports]) {
      await expect(cluster.request(directRead(stream), '{"seq":1}', patiently)).rejects.toThrow(/permissions/i);
    }
    await expect(cluster.subscribe("hallpass.>")[Symbol.asyncIterator]().next()).rejects.toThrow(/permissions/i);
  });

  test("a cluster hears a preview's question, and can neither ask one, answer for another, nor hear an answer", async () => {
    const connections = {
      pipeline: pipeline.nats,
      local: await asCluster(),
      other: (await workspace.connect(nats.url, workspace.folder.path("other.nk"), inboxPrefix("other"))).nats,
      observer: (await workspace.connect(nats.url, nats.observerCredentials)).nats,
    };
    const [question, own, others] = [subjects.previewQuestions(), ...["local", "other"].map(subjects.previewAnswers)];
    const [before, heard] = [await counts(), []];
    for (const [name, it] of Object.entries(connections)) {
      const callback = (error, message) => error || heard.push(`${name} ${message.subject} ${message.string()}`);
      for (const subject of [question, own, others]) it.subscribe(subject, { callback });
      await it.flush();
    }
    for (const it of [connections.local, connections.observer]) {
      for (const subject of [question, others]) {
        it.publish(subject, "forged");
        it.publish(subjects.catalogRead, readKeys, { reply: subject });
      }
      await it.request(subjects.catalogRead, readKeys, patiently);
    }
    connections.local.publish(own, "answer");
    connections.other.publish(others, "answer");
    pipeline.nats.publish(question, "question");
    // The first round has the server take each message, and the second has it deliver them.
    for (const _ of [1, 2]) for (const it of Object.values(connections)) await it.flush();

    // A reply that a cluster aims stays in its own account.
    expect(heard.filter((it) => it !== `local ${question} genuine`).sort()).toEqual([
      `local ${question} question`,
      `other ${question} question`,
      `pipeline ${question} question`,
      `pipeline ${own} answer`,
      `pipeline ${others} answer`,
    ]);
    expect(await counts()).toEqual(before);
  });

  test("the observer reads, and writes nothing", async () => {
    const before = await counts();
    const { nats: observer } = await workspace.connect(nats.url, nats.observerCredentials);
    for (const subject of guarded) {
      observer.publish(subject, "forged");
      observer.publish(subjects.catalogRead, readKeys, { reply: subject });
    }
    expect((await observer.request(subjects.catalogRead, readKeys, patiently)).string()).toBe("genuine");
    expect(await counts()).toEqual(before);
  });

  test("the bucket's notifier hands in events, and writes nothing else", async () => {
    const before = await counts();
    const notifier = await connect({ servers: nats.url, user: notifierUser, pass: nats.notifierPassword });
    for (const subject of guarded) {
      notifier.publish(subject, "forged");
      notifier.publish(subjects.s3Events, "{}", { reply: subject });
    }
    await notifier.request(subjects.s3Events, "{}", patiently);
    await notifier.close();
    expect(await counts()).toEqual({ ...before, [streams.work]: before[streams.work] + guarded.length + 1 });
  });

  test("a tls:// URL never falls back to plain text", async () => {
    const [attempt, warnings] = [new AbortController(), []];
    const log = { warn: ({ error }) => warnings.push(error) && attempt.abort() };
    const settings = { url: nats.url.replace("nats:", "tls:"), credentials: nats.pipelineCredentials };
    await expect(Connection.open(settings, { name: "t", log, signal: attempt.signal })).rejects.toThrow();
    expect(warnings[0]).toMatch(/tls/i);
  });
});
