import { randomUUID } from "node:crypto";
import { type Clock, systemClock } from "../../clients/control/clock.ts";
import type { Connection } from "../../clients/nats/connection.ts";
import { listen, send } from "../../clients/nats/unstored.ts";
import { sign, unlessRefused, verify } from "../../rules/catalog/envelope.ts";
import { keyringOf, type Signer } from "../../rules/catalog/keys.ts";
import { jsonBytes } from "../../rules/collections/lists.ts";
import { printable } from "../../rules/text/printable.ts";
import type { ClusterConfig } from "../../schemas/config/fleet-config.ts";
import { HallpassError } from "../../schemas/errors.ts";
import { formatBytes } from "../../schemas/limits.ts";
import { subjects } from "../../schemas/nats/subjects.ts";
import {
  answerType,
  type Finding,
  maxAnswerBytes,
  maxQuestionBytes,
  type Question,
  questionType,
} from "../../schemas/records/preview.ts";

interface AskOptions {
  connection: Connection;
  signer: Signer;
  clusters: readonly Pick<ClusterConfig, "name" | "reportKey">[];
  timeoutMs: number;
  clock?: Clock;
}

/** A question is repeated once no answer has come for this long, so that a fleet which is only slow is not slowed further. */
const quietMs = 1000;
/** So many are each sent a copy. For more, NATS makes the copies, and every cluster gets one. */
const maxAskedSingly = 16;

/** Puts a question to clusters, until each has told its impact or time is up. One that said nothing is not in the result. */
export async function askClusters(
  content: Omit<Question, "id">,
  { connection, signer, clusters, timeoutMs, clock = systemClock }: AskOptions,
): Promise<Map<string, Finding>> {
  const id = randomUUID();
  const question = sign(questionType, withinLimit({ ...content, id }), signer);
  const findings = new Map<string, Finding>();
  /** Report keys, by the cluster's name. */
  const awaited = new Map<string, string>();
  for (const { name, reportKey } of clusters) {
    if (reportKey) awaited.set(name, reportKey);
    else findings.set(name, { problem: "the configuration has no reportKey for it" });
  }

  const finished = new AbortController();
  const stop = listen(connection, subjects.previewAnswers("*"), (subject, bytes) => {
    const name = subject.slice(subjects.previewAnswers("").length);
    const key = awaited.get(name);
    const finding = key && findingIn(bytes, { name, key, id });
    if (!finding) return;
    findings.set(name, finding);
    if ("impact" in finding) awaited.delete(name);
    if (awaited.size === 0) finished.abort();
  });
  try {
    const deadline = clock.monotonic() + timeoutMs;
    for (let isQuiet = true; awaited.size > 0; ) {
      const [names, leftMs] = [[...awaited.keys()], deadline - clock.monotonic()];
      if (isQuiet)
        for (const name of names.length > maxAskedSingly ? [undefined] : names)
          send(connection, subjects.previewQuestions(name), question);
      await clock.sleep(Math.min(quietMs, leftMs), finished.signal);
      if (leftMs <= quietMs) break;
      isQuiet = awaited.size === names.length;
    }
  } finally {
    stop();
  }
  return findings;
}

function withinLimit(question: Question): Question {
  const size = jsonBytes(question);
  if (size <= maxQuestionBytes) return question;
  throw new HallpassError(
    "usage",
    `The allowlists come to ${formatBytes(size)}, and a preview can carry ${formatBytes(maxQuestionBytes)}. Give only the files that you have changed, or a few at a time.`,
  );
}

/** A subject proves nothing about its sender. Nothing, for an answer to another command's question. */
function findingIn(bytes: Uint8Array, asked: { name: string; key: string; id: string }): Finding | undefined {
  const answer =
    bytes.length > 2 * maxAnswerBytes
      ? undefined
      : unlessRefused(() => verify(answerType, bytes, keyringOf({ keys: [asked.key] })))?.value;
  if (answer?.cluster !== asked.name) return { problem: "its answer does not verify. Check its reportKey" };
  if (answer.id !== asked.id) return undefined;
  return "problem" in answer.finding ? { problem: printable(answer.finding.problem, 1500) } : answer.finding;
}
