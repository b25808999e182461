import { createHmac } from "node:crypto";
import { Readable } from "node:stream";
import { beforeEach, describe, expect, test } from "vitest";
import { silentLog } from "../../clients/logs/silent.ts";
import { GitPoll } from "../../functions/hosts/git-poll.ts";
import { receiveWebhook } from "../../functions/hosts/git-push.ts";
import { Postponed } from "../../schemas/errors.ts";
import { limits, MiB } from "../../schemas/limits.ts";
import { FakeClock } from "../support/fake-clock.ts";
import { MemoryBucket } from "../support/pipeline.ts";
import { Scratch } from "../support/scratch.ts";

let bucket: MemoryBucket;
let clock: FakeClock;
let poll: GitPoll;
let scratch: Scratch;
let hints: string[];
let bus;

beforeEach(() => {
  [bucket, clock, scratch, hints] = [new MemoryBucket(), new FakeClock(), new Scratch(), []];
  bus = { publish: async (_, data) => void hints.push(JSON.parse(data).path) };
  bucket.files.set("kept.yaml", "1").set("edited.yaml", "1").set("deleted.yaml", "1");
  const [git, stop] = [
    { pollEvery: 30_000, webhookSecretFile: scratch.write("secret", "secret\n") },
    new AbortController(),
  ];
  poll = new GitPoll("main", git, bucket, bus);
  void poll.run({ clock, log: silentLog, signal: stop.signal });
  return () => scratch.remove(stop.abort());
});

describe("a poll", () => {
  test("hints at the documents that have changed, at its interval", async () => {
    await clock.advance();
    bucket.files.set("edited.yaml", "2").set("new.yaml", "1").set("README.md", "").delete("deleted.yaml");
    await clock.advance(29_999);
    expect(hints).toEqual([]);
    await clock.advance(1);
    expect(hints.sort()).toEqual(["deleted.yaml", "edited.yaml", "new.yaml"]);
  });

  test("that fails hints at nothing, and the first to succeed makes up for it", async () => {
    bucket.isDown = true;
    await clock.advance(120_000);
    expect(hints).toEqual([]);
    bucket.isDown = false;
    await clock.advance(31_000);
    expect(hints).toHaveLength(3);
  });

  test("waits for a first fetch that was too slow for reconcile, and then hints at every file", async () => {
    const listed = await bucket.list();
    bucket.list = () => Promise.reject(new Postponed("still running", 5000));
    bucket.poll = () => clock.sleep(90_000).then(() => listed);
    await clock.advance(95_000);
    expect(hints).toEqual([]);
    await clock.advance(1000);
    expect(hints).toHaveLength(3);
  });

  test("sends a hint again if NATS did not take it", async () => {
    await clock.advance();
    const { publish } = bus;
    bus.publish = () => Promise.reject(new Error("down"));
    bucket.files.set("edited.yaml", "2");
    await clock.advance(30_000);
    bus.publish = publish;
    await clock.advance(30_000);
    expect(hints).toEqual(["edited.yaml"]);
  });
});

describe("a webhook", () => {
  const hmac = (secret = "secret", body = "{}") => createHmac("sha256", secret).update(body).digest("hex");
  const receive = (headers, body = [Buffer.from("{}")]) =>
    receiveWebhook({ headers, body: Readable.from(body) }, poll, { bus, log: silentLog });
  /** Gives its status, and how many polls it caused. */
  async function deliver(headers, body?) {
    await clock.advance(1000);
    const status = await receive(headers, body);
    await clock.advance();
    return [status, bucket.calls - 1];
  }

  test.each([
    ["GitHub", { "x-hub-signature-256": `sha256=${hmac()}`, "x-hub-signature": "sha1=0" }],
    ["GitLab", { "x-gitlab-token": "secret" }],
    ["Gitea", { "x-gitea-signature": hmac() }],
    ["Forgejo", { "x-forgejo-signature": hmac() }],
    ["Bitbucket", { "x-hub-signature": `sha256=${hmac()}` }],
  ])("from %s starts a poll at once", async (_, headers) => expect(await deliver(headers)).toEqual([204, 1]));

  test.each([
    ["no secret", {}],
    ["an empty signature", { "x-hub-signature-256": "" }],
    ["another secret's signature", { "x-hub-signature-256": `sha256=${hmac("other")}` }],
    ["another body's signature", { "x-hub-signature-256": `sha256=${hmac("secret", "[]")}` }],
    ["part of a signature", { "x-hub-signature-256": `sha256=${hmac().slice(0, 8)}` }],
    ["a SHA-1 signature", { "x-hub-signature": `sha1=${createHmac("sha1", "secret").update("{}").digest("hex")}` }],
    ["another token", { "x-gitlab-token": "secre" }],
    ["an empty token", { "x-gitlab-token": "" }],
  ])("with %s is refused", async (_, headers) => expect([await deliver(headers), hints]).toEqual([[401, 0], []]));

  test("is refused while the secret's file is empty or missing", async () => {
    const headers = { "x-hub-signature-256": `sha256=${hmac("")}` };
    scratch.write("secret", "\n");
    expect(await deliver(headers)).toEqual([503, 0]);
    scratch.remove();
    expect(await deliver(headers)).toEqual([503, 0]);
  });

  test("is refused past the size limit, whether or not it says its size", async () => {
    expect(await deliver({ "x-gitlab-token": "secret", "content-length": limits.webhookBytes + 1 })).toEqual([413, 0]);
    expect(await deliver({ "x-hub-signature-256": hmac() }, Array(26).fill(Buffer.alloc(MiB)))).toEqual([413, 0]);
  });

  test.each([false, true])("in a flood causes one poll a second, with the server down: %s", async (isDown) => {
    bucket.isDown = isDown;
    for (let sent = 0; sent < 300; sent++) {
      await receive({ "x-gitlab-token": "secret" });
      await clock.advance(10);
    }
    expect(bucket.calls).toBe(4);
  });
});
