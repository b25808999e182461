import { readSecret } from "../../clients/git/secret-file.ts";
import { authenticateWebhook, type Webhook } from "../../clients/git/webhook.ts";
import { codeOf, messageOf } from "../../schemas/errors.ts";
import { wholeSource } from "../../schemas/nats/work.ts";
import type { Clients } from "../runtime/function.ts";
import { sendHint } from "../runtime/triggers.ts";
import type { GitPoll } from "./git-poll.ts";

const statusFor = new Map<unknown, number>([
  ["untrusted", 401],
  ["invalid", 413],
]);

/** Wakes a source's poll, and returns the status to answer with. What the body says is never read. */
export async function receiveWebhook(
  webhook: Webhook,
  poll: GitPoll,
  { bus, log }: Pick<Clients, "bus" | "log">,
): Promise<number> {
  const { source, git } = poll;
  try {
    await authenticateWebhook(webhook, await readSecret(git, "webhookSecretFile"));
    poll.wake();
    await sendHint(bus, { source, path: wholeSource, notified: true });
    return 204;
  } catch (error) {
    log.warn({ source, error: messageOf(error) }, "did not take a webhook");
    return statusFor.get(codeOf(error)) ?? 503;
  }
}
