import { once } from "node:events";
import { rmSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { systemClock } from "../../clients/control/clock.ts";
import { jetStreamBus } from "../../clients/nats/bus.ts";
import { ensureStreams } from "../../clients/nats/streams.ts";
import { subscribe } from "../../index.ts";
import { startNats } from "../../infra/local/services/nats-server.ts";
import { makeEvent } from "../../rules/events/event.ts";
import { subjects } from "../../schemas/nats/subjects.ts";
import { describeWith } from "../support/needs.ts";
import { now } from "../support/objects.ts";
import { testWorkspace } from "../support/workspace.ts";

describeWith(["nats-server"], "subscribe", () => {
  const workspace = testWorkspace();
  let nats;
  let connection;

  const open = (options) =>
    subscribe({ url: nats.url, credentials: nats.observerCredentials, signal: workspace.signal, ...options });
  function publish(path, source = "main") {
    const data = { source, path, generation: 1, allowlists: [] };
    const event = makeEvent("published", { key: [path], subject: path, time: now }, data);
    return jetStreamBus(connection).publish(event.subject, event.data, event.id);
  }
  function collect(events) {
    const paths = [];
    const done = (async () => {
      for await (const { subject } of events) paths.push(subject);
      return paths;
    })();
    return { paths, done };
  }
  const replay = async (options) => collect(await open({ since: new Date(0), follow: false, ...options })).done;

  beforeAll(async () => {
    nats = await startNats(workspace);
    connection = await workspace.connect(nats.url, nats.pipelineCredentials);
    await ensureStreams(connection, 1);
  });
  afterAll(() => workspace.close());

  test("replays in order, from a time and by filter, without repeats or what it cannot read", async () => {
    await publish("early");
    await systemClock.sleep(20);
    const since = new Date();
    await jetStreamBus(connection).publish(subjects.events("published", "main"), Buffer.from('{"type":"future"}'));
    for (const [path, source] of [["a"], ["a"], ["b", "other"]]) await publish(path, source);

    expect(await replay({})).toEqual(["early", "a", "b"]);
    expect(await replay({ since })).toEqual(["a", "b"]);
    expect(await replay({ source: "other", types: ["published", "denied"] })).toEqual(["b"]);
    expect([await replay({ types: ["denied"] }), await replay({ cluster: "other" })]).toEqual([[], []]);
  });

  test("follows only new events, and goes on after NATS has lost its data", async () => {
    const { paths } = collect(await open({}));
    await publish("before");
    await expect.poll(() => paths).toEqual(["before"]);

    await workspace.processes.stop("nats");
    rmSync(workspace.folder.path("nats/jetstream"), { recursive: true });
    workspace.processes.start("nats");
    await once(connection, "reconnect");
    await ensureStreams(connection, 1);
    await publish("after");
    await expect.poll(() => paths).toEqual(["before", "after"]);
  });

  test.each([{ types: ["nonsense"] }, { cluster: "a.>" }, { cluster: "a", source: "b" }, { since: new Date("x") }])(
    "refuses %j",
    async (options) => {
      await expect(open(options)).rejects.toMatchObject({ code: "usage" });
    },
  );
});
