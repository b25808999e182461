import { once } from "node:events";
import { createServer } from "node:http";
import { pushAuthenticator } from "../../clients/buckets/push-token.ts";
import { listen, pathOfRequest } from "../../clients/http-server.ts";
import { readLimited } from "../../clients/read-stream.ts";
import type { GcsPushSettings } from "../../schemas/config/pipeline-config.ts";
import { MiB } from "../../schemas/limits.ts";
import type { Clients } from "../runtime/function.ts";
import { receivePush } from "./gcs-push.ts";

const pushPath = "/gcs";

/** Listens for Pub/Sub's pushes, and returns what closes it. TLS is left to the load balancer that makes it public. */
export async function servePushes(settings: GcsPushSettings, clients: Clients): Promise<() => Promise<void>> {
  const authenticate = pushAuthenticator(settings);
  const server = createServer({ requestTimeout: 30_000 }, async (request, response) => {
    const path = pathOfRequest(request);
    const push = {
      authorization: request.headers.authorization,
      readBody: () => readLimited(request, MiB).then(String),
    };
    if (path === "/healthz") response.writeHead(200).end();
    else if (path !== pushPath) response.writeHead(404).end();
    else if (request.method !== "POST") response.writeHead(405).end();
    else response.writeHead(await receivePush(push, authenticate, clients)).end();
  });
  await listen(server, settings, "gcsPush");
  return async () => {
    server.close().closeAllConnections();
    await once(server, "close");
  };
}
