import { headers } from "nats";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { replayDeadLetters } from "../../cli/commands/dead-letters.ts";
import { jetStreamBus } from "../../clients/nats/bus.ts";
import { readDeadLetters } from "../../clients/nats/dead-letters.ts";
import { ensureStreams } from "../../clients/nats/streams.ts";
import { consumeWork } from "../../clients/nats/work-queue.ts";
import { functions } from "../../functions/table.ts";
import { startNats } from "../../infra/local/services/nats-server.ts";
import { keyFiles } from "../../infra/operator/layout.ts";
import { inboxPrefix, streams, subjects } from "../../schemas/nats/subjects.ts";
import { deadLetterHeaders } from "../../schemas/nats/work.ts";
import { describeWith } from "../support/needs.ts";
import { yaml } from "../support/objects.ts";
import { testWorkspace } from "../support/workspace.ts";

describeWith(["nats-server"], "dead letters, under the accounts of a real installation", () => {
  const workspace = testWorkspace();
  let [pipeline, cluster, config] = [];

  async function lettersOf(name: string) {
    const letters = [];
    for await (const letter of readDeadLetters(pipeline)) if (letter.function === name) letters.push(letter);
    return letters;
  }

  beforeAll(async () => {
    const nats = await startNats(workspace);
    pipeline = await workspace.connect(nats.url, nats.pipelineCredentials);
    cluster = await workspace.connect(nats.url, nats.clusterCredentials, inboxPrefix("local"));
    await ensureStreams(pipeline, 1);
    const settings = {
      version: 1,
      nats: { url: nats.url, credentials: nats.pipelineCredentials },
      keys: keyFiles,
      sources: [{ name: "bucket", folder: "bucket" }],
      clusters: [{ name: "local" }],
    };
    config = workspace.folder.write("hallpass.yaml", yaml(settings));
  });
  afterAll(() => workspace.close());

  test.each(functions)("one of $name comes back to it", async ({ name, on }) => {
    const printed = vi.spyOn(process.stdout, "write").mockReturnValue(true);
    const [subject, stop, delivered] = [on.subject.replace(/[*>]/, "local"), new AbortController(), []];
    async function handle({ subject, data }) {
      const isFirst = delivered.push([subject, String(Buffer.from(data))]) === 1;
      return isFirst ? { next: "dead-letter", error: "failed" } : { next: "done" };
    }
    const consuming = consumeWork(pipeline, { ...on, name, concurrency: 1, handle }, stop.signal);
    onTestFinished(() => {
      printed.mockRestore();
      stop.abort();
      return consuming;
    });

    await jetStreamBus(on.stream === streams.work ? pipeline : cluster).publish(subject, Buffer.from("message"));
    await expect.poll(() => lettersOf(name)).toHaveLength(1);
    await replayDeadLetters([], { config, function: name });

    await expect.poll(() => delivered).toEqual([0, 1].map(() => [subject, "message"]));
    expect(await lettersOf(name)).toEqual([]);
  });

  test.each([subjects.catalogStore("keys"), subjects.runtimeEvents("local"), `${subjects.hints} reply`, ""])(
    "one that says it came from %j is refused, and kept",
    async (subject) => {
      const notes = headers();
      notes.set(deadLetterHeaders.subject, subject);
      const { seq } = await pipeline.nats.jetstream().publish(subjects.deadLetters("stray"), "x", { headers: notes });

      await expect(replayDeadLetters([String(seq)], { config })).rejects.toThrow("did not come from a queue of ours");
      expect(await lettersOf("stray")).toContainEqual(expect.objectContaining({ id: seq }));
    },
  );
});
