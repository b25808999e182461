import { randomUUID } from "node:crypto";
import { expect, test } from "vitest";
import { askClusters } from "../../../cli/fleet/ask.ts";
import { whyUnanswered } from "../../../cli/fleet/asker.ts";
import { describePreview } from "../../../cli/fleet/preview-text.ts";
import { reportKeyOf } from "../../../infra/keys/generate.ts";
import { sign, verify } from "../../../rules/catalog/envelope.ts";
import { noImpact } from "../../../rules/preview/impact.ts";
import { MiB } from "../../../schemas/limits.ts";
import { subjects } from "../../../schemas/nats/subjects.ts";
import { answerType, maxAnswerBytes, maxQuestionBytes, questionType } from "../../../schemas/records/preview.ts";
import { FakeClock } from "../../support/fake-clock.ts";
import { FakeNats } from "../../support/fake-nats.ts";
import { makeKeys } from "../../support/signing.ts";

const [pipeline, own, stranger] = [makeKeys(), makeKeys(), makeKeys()];
const reportKey = reportKeyOf(own.pems.pipeline.publicKey);

function asking(names: string[], content = { files: [] }, key = reportKey) {
  const [nats, clock, sent] = [new FakeNats(), new FakeClock(), []];
  const connection = nats.connect();
  const callback = (_, { subject, data }) => sent.push({ at: clock.monotonic(), subject, data });
  connection.nats.subscribe(subjects.catalogUpdates(">"), { callback });
  const clusters = names.map((name) => ({ name, reportKey: key }));
  const findings = askClusters(content, { connection, signer: pipeline.signer, clusters, timeoutMs: 5000, clock });
  function answer(name: string, { signer = own.signer, ...fields } = {}) {
    const { id } = verify(questionType, sent[0].data, pipeline.keyring).value;
    const value = { cluster: name, id, finding: { impact: noImpact }, ...fields };
    nats.announce(subjects.previewAnswers(name), sign(answerType, value, signer));
  }
  return { clock, sent, findings, answer };
}

test("it ends with the last answer", async () => {
  const { findings, answer } = asking(["a", "b"]);
  for (const name of ["a", "unasked", "b"]) answer(name);
  expect([...(await findings).keys()]).toEqual(["a", "b"]);
});

test("a fleet is asked at once, and once the answers stop only those who have given none, until time is up", async () => {
  const names = Array.from({ length: 30 }, (_, at) => `c${at}`);
  const { clock, sent, findings, answer } = asking(names);
  for (const name of names.slice(1)) answer(name);
  await clock.advance(5000);
  expect(sent.map(({ at, subject }) => [at, subject])).toEqual([
    [0, subjects.previewQuestions()],
    ...[2000, 3000, 4000].map((at) => [at, subjects.previewQuestions("c0")]),
  ]);
  expect((await findings).has("c0")).toBe(false);
});

const unverified = { problem: expect.stringContaining("does not verify") };
const huge = {
  impact: { ...noImpact, leaving: [{ source: "s", path: "x".repeat(2 * maxAnswerBytes), allowlists: [] }] },
};

test.each([
  ["another key signed", { signer: stranger.signer }, unverified],
  ["names another cluster", { cluster: "b" }, unverified],
  ["is too large", { finding: huge }, unverified],
  ["is to another question", { id: randomUUID() }, undefined],
  ["would act on a terminal", { finding: { problem: "a\n\u001b[2J" } }, { problem: "a\\n\\u001b[2J" }],
])("an answer that %s is not taken as it is", async (_, fields, expected) => {
  const { clock, findings, answer } = asking(["a"]);
  answer("a", fields);
  await clock.advance(5000);
  expect((await findings).get("a")).toEqual(expected);
});

test("a cluster with no report key is not waited for, and is not safe", async () => {
  expect((await asking(["a"], undefined, null).findings).get("a")).toEqual({
    problem: expect.stringContaining("reportKey"),
  });
});

test("the largest question fits a message, and a larger is refused before it is sent", async () => {
  const ofSize = (bytes) => ({ files: [{ documents: [{ kind: "", name: "", body: "x".repeat(bytes) }], places: [] }] });
  expect(asking(["a"], ofSize(maxQuestionBytes - 200)).sent[0].data.length).toBeLessThan(MiB);
  const { findings, sent } = asking(["a"], ofSize(maxQuestionBytes));
  await expect(findings).rejects.toThrow("a preview can carry 720 KiB");
  expect(sent).toEqual([]);
});

test("clusters that say the same are listed together, and each that is unknown is named with its reason", () => {
  const workload = {
    kind: "Pod",
    namespace: "n",
    name: "p\nq",
    mode: "enforce",
    allowlistNow: "x",
    differences: ["d\ne"],
  };
  const cluster = (name, outcome, fields) => ({ name, outcome, reason: null, refusedCount: 0, refused: [], ...fields });
  const lines = describePreview([
    cluster("a", "refuses", { refusedCount: 1, refused: [workload] }),
    cluster("b", "refuses", { refusedCount: 3, refused: [workload] }),
    cluster("c", "unknown", { reason: whyUnanswered({ state: "silent", heardAt: "noon" }) }),
    cluster("d", "unknown", { reason: whyUnanswered({ state: "never reported" }) }),
    cluster("e", "unaffected"),
  ]);
  expect(lines.join("\n")).toBe(`Admitted now, refused after the change:
Pod n/p\\nq is admitted now by x. Its namespace's mode is enforce.
  d\\ne
  In a, b.
2 more workloads, for which the answer had no room.
  In b.

Not known, and so not safe:
  c: it has been silent since noon.
  d: it has never reported.

3 of 5 clusters answered, and the change reaches 2 of those.
It refuses 4 workloads in 2 clusters.`);
});
