import type { PushAuthenticator } from "../../clients/buckets/push-token.ts";
import { jsonOrNothing } from "../../clients/json.ts";
import { codeOf, messageOf } from "../../schemas/errors.ts";
import { gcsNotification } from "../../schemas/nats/work.ts";
import type { Clients } from "../runtime/function.ts";
import { hintsForObject, sendHint } from "../runtime/triggers.ts";

interface Push {
  authorization: string | undefined;
  /** Called only for a sender that has proved itself. */
  readBody(): Promise<string>;
}

/** Turns Pub/Sub's push of a GCS notification into a hint, and returns the status to answer with. */
export async function receivePush(push: Push, authenticate: PushAuthenticator, clients: Clients): Promise<number> {
  const { bus, config, log } = clients;
  try {
    await authenticate(push.authorization);
    const attributes = gcsNotification.safeParse(jsonOrNothing(await push.readBody())).data?.message.attributes;
    // Pub/Sub resends on any failure, which would not make this one readable.
    if (!attributes) log.warn("ignored a push that is not a GCS notification");
    const hints = attributes ? hintsForObject(`gs://${attributes.bucketId}`, attributes.objectId, config) : [];
    for (const hint of hints) await sendHint(bus, hint);
    return 204;
  } catch (error) {
    log.warn({ error: messageOf(error) }, "did not take a push");
    return codeOf(error) === "untrusted" ? 401 : 503;
  }
}
