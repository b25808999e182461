import { EventEmitter } from "node:events";
import { LRUCache } from "lru-cache";
import { type RunnerPorts, runController } from "../../../clients/control/controller.ts";
import { aborted } from "../../../clients/control/signals.ts";
import { listen, send } from "../../../clients/nats/unstored.ts";
import { verify } from "../../../rules/catalog/envelope.ts";
import { type Keyring, keyringOf, sha256 } from "../../../rules/catalog/keys.ts";
import { HallpassError } from "../../../schemas/errors.ts";
import { subjects } from "../../../schemas/nats/subjects.ts";
import { answerType, type Question, questionType } from "../../../schemas/records/preview.ts";
import type { LeaderPorts } from "./ports.ts";
import { type PreviewPorts, preview } from "./preview.ts";

type Ports = PreviewPorts & RunnerPorts & Pick<LeaderPorts, "catalog" | "nats" | "sender">;

/** A command asks again, so a question that finds no room is not lost. */
const maxWaiting = 8;

/** Answers the questions of `check --fleet` and `cluster update`, one at a time. */
export async function answerPreviews(ports: Ports): Promise<void> {
  const { config, sender, signal } = ports;
  const connection = sender && (await Promise.race([ports.nats, aborted(signal)]));
  if (!connection || signal.aborted) return;

  /** Both by the question's hash, so that a repeat takes no more room and no more work. */
  const waiting = new Map<string, Uint8Array>();
  const answers = new LRUCache<string, Uint8Array>({ max: maxWaiting });
  const arrivals = new EventEmitter<{ change: [] }>();
  const stops = [subjects.previewQuestions(), subjects.previewQuestions(config.cluster)].map((subject) =>
    listen(connection, subject, (_, bytes) => {
      if (waiting.size < maxWaiting) waiting.set(sha256(bytes), new Uint8Array(bytes));
      arrivals.emit("change");
    }),
  );
  const answerTo = async (hash: string, bytes: Uint8Array) => {
    const question = verified(bytes, ports);
    if (!question) return undefined;
    const finding = await preview(question, ports);
    const answer = sender.sign(answerType, { id: question.id, finding });
    // A cluster that cannot tell now may be able to when it is asked again.
    if ("impact" in finding) answers.set(hash, answer);
    return answer;
  };
  const reconcile = async () => {
    for (const [hash, bytes] of waiting) {
      if (signal.aborted) return;
      waiting.delete(hash);
      const answer = answers.get(hash) ?? (await answerTo(hash, bytes));
      if (answer) send(connection, subjects.previewAnswers(config.cluster), answer);
    }
  };
  await runController({ name: "previews", watches: [arrivals], warning: "cannot answer a preview", reconcile }, ports);
  for (const stop of stops) stop();
}

function verified(bytes: Uint8Array, ports: Ports): Question | undefined {
  try {
    const question = verify(questionType, bytes, pipelineKeys(ports)).value;
    if (!question.settings || question.settings.cluster === ports.config.cluster) return question;
    throw new HallpassError("untrusted", "it is about another cluster's settings");
  } catch (error) {
    if (!(error instanceof HallpassError)) throw error;
    ports.log.warn({ reason: error.message }, "ignored a preview's question");
    return undefined;
  }
}

/** Either copy of the list may be behind, and still have a key that has been withdrawn. */
function pipelineKeys({ catalog, readStored, secrets }: Ports): Keyring {
  const lists = [catalog.mirror.keyList, secrets.hasSynced ? readStored().keyList : undefined];
  const [newest] = lists.flatMap((it) => it?.value ?? []).sort((a, b) => b.generation - a.generation);
  return keyringOf(newest ?? { keys: [] });
}
