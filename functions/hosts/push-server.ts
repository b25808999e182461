import { once } from "node:events";
import { createServer, type IncomingMessage } from "node:http";
import { pushAuthenticator } from "../../clients/buckets/push-token.ts";
import { listen, pathOfRequest } from "../../clients/http-server.ts";
import { readLimited } from "../../clients/read-stream.ts";
import { defaultPushPort, type GcsPushSettings } from "../../schemas/config/pipeline-config.ts";
import { MiB } from "../../schemas/limits.ts";
import type { Clients } from "../runtime/function.ts";
import { receivePush } from "./gcs-push.ts";
import type { GitPoll } from "./git-poll.ts";
import { receiveWebhook } from "./git-push.ts";

/** A path, and what gives the status for a POST to it. */
type Route = [path: string, receive: (request: IncomingMessage) => Promise<number>];

/**
 * Listens for Pub/Sub's pushes and Git's webhooks, and returns what closes it. TLS is left to the load balancer that
 * makes it public.
 */
export async function servePushes(webhooks: GitPoll[], clients: Clients): Promise<() => Promise<void>> {
  const { gcsPush, gitWebhook = { port: defaultPushPort } } = clients.config;
  const routes = new Map([
    ...(gcsPush ? [gcsRoute(gcsPush, clients)] : []),
    ...webhooks.map((poll) => gitRoute(poll, clients)),
  ]);
  const server = createServer({ requestTimeout: 30_000 }, async (request, response) => {
    const path = pathOfRequest(request);
    const receive = routes.get(path);
    if (path === "/healthz") response.writeHead(200).end();
    else if (!receive) response.writeHead(404).end();
    else if (request.method !== "POST") response.writeHead(405).end();
    else response.writeHead(await receive(request)).end();
  });
  await listen(server, gcsPush ?? gitWebhook, gcsPush ? "gcsPush" : "gitWebhook");
  return async () => {
    server.close().closeAllConnections();
    await once(server, "close");
  };
}

function gcsRoute(settings: GcsPushSettings, clients: Clients): Route {
  const authenticate = pushAuthenticator(settings);
  const pushOf = (request: IncomingMessage) => ({
    authorization: request.headers.authorization,
    readBody: () => readLimited(request, MiB).then(String),
  });
  return ["/gcs", (request) => receivePush(pushOf(request), authenticate, clients)];
}

function gitRoute(poll: GitPoll, clients: Clients): Route {
  return [`/git/${poll.source}`, (body) => receiveWebhook({ headers: body.headers, body }, poll, clients)];
}
