import { once } from "node:events";
import { createServer } from "node:http";
import { pushAuthenticator } from "../../clients/buckets/push-token.ts";
import { readPast } from "../../clients/read-stream.ts";
import { HallpassError, messageOf } from "../../schemas/errors.ts";
import { MiB } from "../../schemas/limits.ts";
import type { GcsPushSettings } from "../../schemas/pipeline-config.ts";
import type { Clients } from "../function.ts";
import { receivePush } from "../gcs-push.ts";

export const pushPath = "/gcs";

/** Listens for Pub/Sub's pushes, and returns what closes it. TLS is left to the load balancer that makes it public. */
export async function servePushes(settings: GcsPushSettings, clients: Clients): Promise<() => Promise<void>> {
  const authenticate = pushAuthenticator(settings);
  const server = createServer({ requestTimeout: 30_000 }, async (request, response) => {
    const [path] = (request.url ?? "").split("?", 1);
    const push = { authorization: request.headers.authorization, readBody: () => readPast(request, MiB).then(String) };
    if (path === "/healthz") response.writeHead(200).end();
    else if (path !== pushPath) response.writeHead(404).end();
    else if (request.method !== "POST") response.writeHead(405).end();
    else response.writeHead(await receivePush(push, authenticate, clients)).end();
  });
  await once(server.listen(settings.port, settings.host), "listening").catch((cause: unknown) => {
    throw new HallpassError("invalid", `Cannot take pushes: ${messageOf(cause)}. Check gcsPush in the configuration.`, {
      cause,
    });
  });
  return async () => {
    server.close().closeAllConnections();
    await once(server, "close");
  };
}
