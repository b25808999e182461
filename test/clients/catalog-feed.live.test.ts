import { once } from "node:events";
import { cpSync, rmSync } from "node:fs";
import { afterAll, expect, test } from "vitest";
import { systemClock } from "../../clients/control/clock.ts";
import { silentLog } from "../../clients/logs/silent.ts";
import { CatalogFeed } from "../../clients/nats/catalog-feed.ts";
import { jetStreamCatalog } from "../../clients/nats/store.ts";
import { ensureStreams } from "../../clients/nats/streams.ts";
import { startNats } from "../../infra/local/services/nats-server.ts";
import { inboxPrefix } from "../../schemas/nats/subjects.ts";
import { describeWith } from "../support/needs.ts";
import { testWorkspace } from "../support/workspace.ts";

describeWith(["nats-server"], "the catalog feed", () => {
  const workspace = testWorkspace();
  afterAll(() => workspace.close());

  test("finds a write that a restored stream numbered behind its cursor", async () => {
    const nats = await startNats(workspace);
    const pipeline = await workspace.connect(nats.url, nats.pipelineCredentials);
    await ensureStreams(pipeline, 1);
    const catalog = await jetStreamCatalog(pipeline);
    const put = (key) => workspace.processes.waitUntil("nats", () => catalog.put(key, Buffer.from("value"), 0));
    async function restartWith(from, to) {
      await workspace.processes.stop("nats");
      rmSync(workspace.folder.path(to), { recursive: true, force: true });
      cpSync(workspace.folder.path(from), workspace.folder.path(to), { recursive: true });
      workspace.processes.start("nats");
      await once(pipeline, "reconnect");
    }
    await put("keys");
    await put("files.unseen");
    await restartWith("nats/jetstream", "with-unseen");
    await workspace.processes.waitUntil("nats", () => catalog.forget("files.unseen", 2).then(() => true));
    await put("files.later");

    const heard = [];
    const reader = await workspace.connect(nats.url, nats.clusterCredentials, inboxPrefix("local"));
    const listener = { onValue: (key) => heard.push(key), onRead: () => undefined };
    const feed = new CatalogFeed(reader, listener);
    feed.follow(["files.>"]);
    void feed.run({ clock: systemClock, log: silentLog, signal: workspace.signal });
    await expect.poll(() => heard).toEqual(["files.later"]);

    await restartWith("with-unseen", "nats/jetstream");
    await expect.poll(() => heard).toContain("files.unseen");
  });
});
