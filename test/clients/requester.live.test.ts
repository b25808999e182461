import { headers } from "nats";
import { afterAll, beforeAll, expect, test } from "vitest";
import { StreamReader } from "../../clients/nats/stream-reader.ts";
import { startNats } from "../../infra/local/services/nats-server.ts";
import { directRead, inboxPrefix, streams } from "../../schemas/nats/subjects.ts";
import { describeWith } from "../support/needs.ts";
import { testWorkspace } from "../support/workspace.ts";

/** Longer than a test may take, so that only the cause under test can end the wait. */
const never = 3_600_000;

describeWith(["nats-server"], "requests that share their reply subjects", () => {
  const workspace = testWorkspace();
  let nats;
  beforeAll(async () => {
    nats = await startNats(workspace);
  });
  afterAll(() => workspace.close());

  async function serviceOn(subject) {
    const [connection, asked] = [await workspace.connect(nats.url, nats.pipelineCredentials), []];
    connection.nats.subscribe(subject, { callback: (_, message) => void asked.push(message) });
    const ask = (body, ms = never) => connection.requester.ask(subject, body, ms).then((it) => it.string());
    return { connection, asked, ask };
  }

  test("need no more subjects than are in flight, and each gets its own answer in any order", async () => {
    const { asked, ask } = await serviceOn("echo");
    for (let round = 1; round <= 5; round++) {
      const bodies = ["a", "b", "c"].map((it) => it + round);
      const answers = Promise.all(bodies.map((it) => ask(it)));
      await expect.poll(() => asked).toHaveLength(3 * round);
      for (const message of asked.slice(-3).reverse()) message.respond(message.data);
      expect(await answers).toEqual(bodies);
    }
    expect(new Set(asked.map((it) => it.reply)).size).toBe(3);
  });

  test("do not take a late answer for the next request's", async () => {
    const { asked, ask } = await serviceOn("slow");
    await expect(ask("first", 20)).rejects.toThrow("no answer within 20 ms");
    const second = ask("second");
    await expect.poll(() => asked).toHaveLength(2);
    for (const message of asked) message.respond(message.data);
    expect(await second).toBe("second");
  });

  test("end when the connection closes", async () => {
    const { connection, ask } = await serviceOn("silent");
    await Promise.all([expect(ask("")).rejects.toThrow("the connection was closed"), connection.close()]);
    await expect(ask("")).rejects.toThrow("CONNECTION_CLOSED");
  });

  test.each([
    ["the subject", "forbidden", inboxPrefix("local")],
    ["the inbox", `$JS.API.DIRECT.GET.${streams.catalog}`, inboxPrefix("other")],
  ])("end each time that the server refuses %s", async (_, subject, inbox) => {
    const { requester } = await workspace.connect(nats.url, nats.clusterCredentials, inbox);
    for (const _ of [1, 2]) await expect(requester.ask(subject, "", never)).rejects.toThrow(/permissions.violation/i);
  });

  test("say what to check when the stream is not there", async () => {
    const reader = new StreamReader(await workspace.connect(nats.url, nats.pipelineCredentials), "ABSENT");
    await expect(reader.last("a")).rejects.toThrow("NATS did not answer for ABSENT. Check that a worker has run");
  });

  // Some releases of NATS stay silent about an absent stream, so the test sends the status itself.
  test("say the same when the answer is that nobody is listening", async () => {
    const { connection, asked } = await serviceOn(directRead("UNHEARD"));
    const failure = new StreamReader(connection, "UNHEARD").last("a").catch((error) => error);
    await expect.poll(() => asked).toHaveLength(1);
    asked[0].respond("", { headers: headers(503, "No Responders") });
    expect(await failure).toMatchObject({
      message: expect.stringContaining("NATS did not answer for UNHEARD"),
      cause: { message: "no responders" },
    });
  });

  test("end when the connection is lost, and none is made while it is down", async () => {
    const { connection, ask } = await serviceOn("silent");
    await Promise.all([expect(ask("")).rejects.toThrow("the connection was lost"), workspace.processes.stop("nats")]);
    await expect(new StreamReader(connection, streams.catalog).last("a")).rejects.toMatchObject({
      cause: { message: "the connection is down" },
    });
  });
});
