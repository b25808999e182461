import pMap from "p-map";
import { createLog } from "../../../clients/logs/log.ts";
import { type DispatchedBatch, lambdaEvent, urlEvent } from "../../../schemas/config/aws.ts";
import type { GcsPushSettings } from "../../../schemas/config/pipeline-config.ts";
import { codeOf, HallpassError, messageOf } from "../../../schemas/errors.ts";
import { subjects } from "../../../schemas/nats/subjects.ts";
import type { Clients, PipelineFunction } from "../../runtime/function.ts";
import { sendTick } from "../../runtime/triggers.ts";
import { attempt } from "../attempt.ts";
import { receivePush } from "../gcs-push.ts";
import { settingsOf } from "../settings.ts";
import { readSettings, renewal } from "../settings-election.ts";
import type { Deployment } from "./deployment.ts";
import { Instance } from "./instance.ts";

/** It takes one parameter: Node 24's runtime rejects a handler that asks for a callback. */
export type Handler = (event: unknown) => Promise<unknown>;

const concurrency = 16;

export function functionHandler(fn: PipelineFunction, deployment: Deployment): Handler {
  const instance = new Instance(deployment, fn.uses, createLog(fn.name));
  return async (raw) => {
    const event = lambdaEvent.safeParse(raw).data;
    if (!event) throw new HallpassError("invalid", "the event is not from the dispatcher, SQS or a schedule");
    return instance.run<unknown>((clients) => {
      if ("hallpass" in event) return fromDispatcher(fn, event, clients);
      if ("Records" in event) return fromQueue(fn, event.Records, clients);
      // The tick comes back through the dispatcher, which lets no two runs overlap.
      return sendTick(fn.on.subject, clients.bus);
    });
  };
}

async function fromDispatcher(fn: PipelineFunction, { deliveries }: DispatchedBatch, clients: Clients) {
  if (fn.on.type === "schedule" && fn.uses.includes("sources")) await announceSettings(clients);
  const decoded = deliveries.map((delivery) => ({ ...delivery, data: Buffer.from(delivery.data, "base64") }));
  return { outcomes: await pMap(decoded, (delivery) => attempt(fn, delivery, clients), { concurrency }) };
}

/** SQS deletes every message that is not named. It retries the rest, and in the end moves them to its dead letters. */
async function fromQueue(fn: PipelineFunction, records: { messageId: string; body: string }[], clients: Clients) {
  const failureOf = async ({ messageId, body }: (typeof records)[number]) => {
    try {
      await fn.run({ subject: subjects.s3Events, data: Buffer.from(body), storedAt: clients.now() }, clients);
      return [];
    } catch (error) {
      clients.log.warn({ messageId, error: messageOf(error) }, "a notification failed");
      return [{ itemIdentifier: messageId }];
    }
  };
  return { batchItemFailures: (await pMap(records, failureOf, { concurrency })).flat() };
}

/** Tells `status` which settings are in force. A deployment replaces every instance, so none need stand by for another. */
async function announceSettings(clients: Clients): Promise<void> {
  const { value: stored, write } = await readSettings(clients);
  const settings = settingsOf({ ...clients, sources: [...clients.sources.values()] });
  await write({ ...renewal(settings, stored, clients), holdsMs: 3 * Math.max(clients.config.reconcileEvery, 60_000) });
}

/** For a function URL that Pub/Sub pushes to. */
export function pushHandler(settings: GcsPushSettings, deployment: Deployment): Handler {
  const log = createLog("gcs-push");
  const instance = new Instance(deployment, [], log);
  const authenticate = import("../../../clients/buckets/push-token.ts").then(({ pushAuthenticator }) =>
    pushAuthenticator(settings),
  );
  return async (raw) => {
    const { headers, body, isBase64Encoded, requestContext } = urlEvent.parse(raw);
    if (requestContext.http.method !== "POST") return { statusCode: 405 };
    const push = {
      authorization: headers.authorization,
      readBody: async () => Buffer.from(body, isBase64Encoded ? "base64" : "utf8").toString(),
    };
    // Anyone can call the URL, so a stranger must not cost a read of the secrets or a connection.
    const checked = (await authenticate)(push.authorization);
    if ((await checked.catch(codeOf)) === "untrusted") return { statusCode: 401 };
    return { statusCode: await instance.run((clients) => receivePush(push, () => checked, clients)) };
  };
}
