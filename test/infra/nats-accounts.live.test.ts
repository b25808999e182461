import { connect } from "nats";
import { afterAll, beforeAll, expect, test } from "vitest";
import { Connection } from "../../clients/nats/connection.ts";
import { jetStreamCatalog } from "../../clients/nats/store.ts";
import { ensureStreams } from "../../clients/nats/streams.ts";
import { startNats } from "../../infra/local/nats-server.ts";
import { notifierUser } from "../../infra/nats/accounts.ts";
import { inboxPrefix, streams, subjects } from "../../schemas/subjects.ts";
import { describeWith } from "../support/needs.ts";
import { testSite } from "../support/site.ts";

describeWith(["nats-server"], "NATS accounts", () => {
  const site = testSite();
  const guarded = [subjects.catalogStore("keys"), subjects.verdicts, subjects.hints, subjects.deadLetters("x")];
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
    nats = await startNats(site);
    pipeline = await site.connect(nats.url, nats.pipelineCredentials);
    await ensureStreams(pipeline, 1);
    await (await jetStreamCatalog(pipeline)).put("keys", Buffer.from("genuine"), 0);
  });
  afterAll(() => site.close());

  test("a client without a credential is refused", async () => {
    await expect(connect({ servers: nats.url })).rejects.toThrow(/Authorization/i);
  });

  test("a cluster reads the catalog, and writes nothing, even by aiming a reply", async () => {
    const before = await counts();
    const { nats: cluster } = await site.connect(nats.url, nats.clusterCredentials, inboxPrefix("local"));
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
    expect((await cluster.request(subjects.catalogRead, readKeys)).string()).toBe("genuine");
    expect(await counts()).toEqual(before);
  });

  test("the bucket's notifier hands in events, and writes nothing else", async () => {
    const before = await counts();
    const notifier = await connect({ servers: nats.url, user: notifierUser, pass: nats.notifierPassword });
    for (const subject of guarded) {
      notifier.publish(subject, "forged");
      notifier.publish(subjects.s3Events, "{}", { reply: subject });
    }
    await notifier.request(subjects.s3Events, "{}");
    await notifier.close();
    expect(await counts()).toEqual({ ...before, [streams.work]: before[streams.work] + guarded.length + 1 });
  });

  test("a tls:// URL never falls back to plain text", async () => {
    const attempt = AbortSignal.timeout(1000);
    const warnings = [];
    const settings = { url: nats.url.replace("nats:", "tls:"), credentials: nats.pipelineCredentials };
    await expect(
      Connection.open(settings, { name: "t", log: { warn: ({ error }) => warnings.push(error) }, signal: attempt }),
    ).rejects.toThrow();
    expect(warnings[0]).toMatch(/tls/i);
  });
});
