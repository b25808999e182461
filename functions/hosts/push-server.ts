import { once } from "node:events";
import { createServer, type IncomingMessage } from "node:http";
import { pushAuthenticator } from "../../clients/buckets/push-token.ts";
import type { Clock } from "../../clients/control/clock.ts";
import type { RunnerPorts } from "../../clients/control/controller.ts";
import { retry, warnOnce } from "../../clients/control/retry.ts";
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

interface PushOptions {
  /** A worker that was running goes on without its port, since polls and `reconcile` find every change. */
  isReload: boolean;
  clock: Clock;
}

/**
 * Listens for Pub/Sub's pushes and Git's webhooks, and returns what closes it. TLS is left to the load balancer that
 * makes it public.
 */
export async function servePushes(
  webhooks: GitPoll[],
  clients: Clients,
  { isReload, clock }: PushOptions,
): Promise<() => Promise<void>> {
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
  const open = () => listen(server, gcsPush ?? gitWebhook, gcsPush ? "gcsPush" : "gitWebhook");
  const closing = new AbortController();
  const opening = isReload ? keepTrying(open, { clock, log: clients.log, signal: closing.signal }) : await open();
  return async () => {
    closing.abort();
    await opening;
    server.close().closeAllConnections();
    await once(server, "close");
  };
}

async function keepTrying(open: () => Promise<void>, { clock, log, signal }: RunnerPorts): Promise<void> {
  const onFailure = warnOnce(log, "cannot listen for pushes and webhooks, and will try again");
  // It gives up only when the signal has aborted.
  await retry(open, { clock, signal, onFailure }).then(
    () => log.info("listening for pushes and webhooks"),
    () => undefined,
  );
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
