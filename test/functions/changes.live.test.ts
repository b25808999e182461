import { beforeEach, expect, test } from "vitest";
import { earlierVersionOf, publishStep } from "../../functions/rollouts/change.ts";
import { promoted, undone } from "../../rules/catalog/steps.ts";
import { jsonBytes } from "../../rules/collections/lists.ts";
import { describeEvent } from "../../rules/events/describe.ts";
import { limits } from "../../schemas/limits.ts";
import { describeWith } from "../support/needs.ts";
import { allowlist, image, yaml } from "../support/objects.ts";
import { steppedPipeline } from "../support/pipeline.ts";
import { suiteNats } from "../support/suite-nats.ts";

const file = { source: "main", path: "a.yaml" };
const privileged = { securityContext: { privileged: true } };
const agent = (tag, more = {}) => allowlist({ entry: { image: `${image}:${tag}`, ...more } });

describeWith(["nats-server"], "the verdict against the version before", () => {
  const nats = suiteNats();
  let it: Awaited<ReturnType<typeof steppedPipeline>>;
  const last = (name) => it.events.findLast(({ type }) => type === `io.hallpass.${name}.v1`);
  const step = (decide) =>
    publishStep(file, (entry) => decide(entry, { by: "ops", reason: "", at: Date.now() }), it.clients);

  async function upload(...documents) {
    await it.upload(file.path, yaml(...documents));
    return last("verified").data;
  }

  beforeEach(async () => {
    it = await steppedPipeline(nats.connection);
  });

  test("is in the verified event, and in the published one that is archived", async () => {
    const verdicts = [];
    for (const document of [agent(1), agent(2), agent(2, privileged), agent(2), { ...agent(2), minGKEVersion: "1" }]) {
      const { change, changes } = await upload(document);
      verdicts.push(change);
      expect(last("published").data).toMatchObject({ change, changes });
    }
    expect(verdicts).toEqual(["wider", "new-version", "wider", "narrower", "none"]);
  });

  test("names each allowlist with its reasons, the gravest first", async () => {
    await upload(agent(1), allowlist({ name: "helper" }));
    expect((await upload(agent(1, privileged))).changes).toEqual([
      { name: "agent", change: "wider", reasons: [expect.stringContaining("control the node")] },
      { name: "helper", change: "narrower", reasons: ["It is removed, and admits nothing."] },
    ]);
    expect(describeEvent(last("verified"))).toContain("change: wider");
  });

  test("is against the last good version, and a repeat says the same", async () => {
    await upload(agent(1));
    await it.upload(file.path, "kind: [");
    await upload(agent(2));
    const [first, { generation }] = [last("verified"), await it.entry(file.path)];
    await it.drain(it.hint(file.path));
    await it.reconcile();
    expect([first.data.change, last("verified"), (await it.entry(file.path)).generation]).toEqual([
      "new-version",
      first,
      generation,
    ]);
  });

  test("an undo that gives a privilege back says so", async () => {
    await upload(agent(1, privileged));
    await upload(agent(1));
    await step(async (entry, author) => undone(entry, { earlier: await earlierVersionOf(entry, it.clients) }, author));
    expect(last("published").data.change).toBe("wider");
  });

  test("is wider for as long as some wave lacks the privilege", async () => {
    await it.configure({ groups: [{ name: "canary" }], source: { waves: [{ groups: ["canary"] }] } });
    await upload(agent(1));
    await step((entry, author) => promoted(entry, { wave: "all" }, author));
    await upload(agent(1, privileged));
    expect((await upload(agent(2, privileged))).change).toBe("wider");
  });

  test("keeps within its room, and says what it leaves out", async () => {
    await upload(agent(1));
    const args = Array.from({ length: 2000 }, (_, at) => `--flag-${at}`);
    const { changes } = await upload(agent(1, { args, ...privileged }));
    expect(jsonBytes(changes)).toBeLessThan(limits.diffBytes + 3);
    expect([changes[0].reasons[0], changes[0].reasons.at(-1)]).toEqual([
      expect.stringContaining("privileged"),
      expect.stringContaining("Run hallpass diff"),
    ]);
  });
});
