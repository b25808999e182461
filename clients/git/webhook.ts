import { createHash, createHmac, timingSafeEqual } from "node:crypto";
import type { IncomingHttpHeaders } from "node:http";
import { HallpassError } from "../../schemas/errors.ts";
import { formatBytes, limits } from "../../schemas/limits.ts";

export interface Webhook {
  headers: IncomingHttpHeaders;
  body: AsyncIterable<Uint8Array>;
}

/** Each holds an HMAC-SHA256 of the body. Bitbucket's comes last, since the others send SHA-1 under that name. */
const signatureHeaders = ["x-hub-signature-256", "x-forgejo-signature", "x-gitea-signature", "x-hub-signature"];

/** Throws `untrusted` unless the sender has the secret, and `invalid` for too large a body, which is never kept. */
export async function authenticateWebhook({ headers, body }: Webhook, secret: string): Promise<void> {
  refuseIfLarge(Number(headers["content-length"]));
  const signature = signatureHeaders.map((name) => headers[name]).find((it) => it !== undefined);
  const [given, expected] =
    signature === undefined
      ? [headers["x-gitlab-token"], secret]
      : [String(signature).replace(/^sha256=/, ""), await hmacOf(body, secret)];
  if (!given) throw new HallpassError("untrusted", "it has no signature or token. Give the webhook its secret.");
  // Hashes have one length, so the time taken does not show the secret's either.
  if (!timingSafeEqual(hashOf(String(given)), hashOf(expected)))
    throw new HallpassError("untrusted", "its secret is not the one in git.webhookSecretFile");
}

async function hmacOf(body: Webhook["body"], secret: string): Promise<string> {
  const hmac = createHmac("sha256", secret);
  let size = 0;
  for await (const chunk of body) {
    size += chunk.length;
    refuseIfLarge(size);
    hmac.update(chunk);
  }
  return hmac.digest("hex");
}

function refuseIfLarge(size: number): void {
  if (size > limits.webhookBytes)
    throw new HallpassError("invalid", `its body is over the limit of ${formatBytes(limits.webhookBytes)}`);
}

function hashOf(text: string): Buffer {
  return createHash("sha256").update(text).digest();
}
