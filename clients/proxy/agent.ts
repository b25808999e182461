import { type ClientRequest, Agent as HttpAgent } from "node:http";
import { Agent as HttpsAgent } from "node:https";
import { isIPv6, type Socket } from "node:net";
import { checkServerIdentity, type PeerCertificate } from "node:tls";
import { Agent, type AgentConnectOpts } from "agent-base";
import { HttpProxyAgent } from "http-proxy-agent";
import { HttpsProxyAgent } from "https-proxy-agent";
import { messageOf } from "../../schemas/errors.ts";
import { type ProxyServer, proxyFor } from "./settings.ts";

export const tunnelMs = 10_000;

/** Decides for each connection, since one SDK client talks to several hosts. */
class RoutingAgent extends Agent {
  readonly #direct: HttpAgent;

  constructor(direct: HttpAgent) {
    super({ keepAlive: true });
    this.#direct = direct;
  }

  /** The library would guess it from a stack trace. */
  override isSecureEndpoint(): boolean {
    return this.#direct instanceof HttpsAgent;
  }

  override connect(request: ClientRequest, options: AgentConnectOpts) {
    const { host = "", port } = options;
    const proxy = proxyFor(new URL(`${this.protocol}//${isIPv6(host) ? `[${host}]` : host}:${port}`));
    if (!proxy) return this.#direct;
    return options.secureEndpoint ? tunnel(proxy, request, options) : forward(proxy, request);
  }
}

export const agents: { httpAgent: HttpAgent; httpsAgent: HttpAgent } = {
  httpAgent: new RoutingAgent(new HttpAgent({ keepAlive: true })),
  httpsAgent: new RoutingAgent(new HttpsAgent({ keepAlive: true })),
};

export function agentFor({ protocol }: Pick<URL, "protocol">): HttpAgent {
  return protocol === "https:" ? agents.httpsAgent : agents.httpAgent;
}

async function tunnel({ origin, headers }: ProxyServer, request: ClientRequest, options: AgentConnectOpts) {
  // A request's own signal does nothing until it has a socket.
  const deadline = new AbortController();
  const timer = setTimeout(() => deadline.abort(), tunnelMs);
  const agent = new HttpsProxyAgent(origin, { headers, signal: deadline.signal });
  let status: number | undefined;
  request.once("proxyConnect", ({ statusCode }) => {
    status = statusCode;
  });
  // The library drops `host`, so a server at an IP address would be checked against the proxy's name.
  const identity = {
    checkServerIdentity: (_: string, peer: PeerCertificate) => checkServerIdentity(options.host ?? "", peer),
  };

  let socket: Socket;
  try {
    socket = await agent.connect(request, { ...options, ...identity });
  } catch (cause) {
    const reason = deadline.signal.aborted ? "it did not answer in time" : messageOf(cause);
    throw new Error(`the proxy ${origin} failed: ${reason}`, { cause });
  } finally {
    clearTimeout(timer);
  }
  // The library would hand the refusal on as if the server had sent it.
  if (status !== 200) throw refusal(origin, status);
  return socket;
}

/** Most proxies tunnel only to port 443. Without a tunnel, 407 is the one status that is certainly the proxy's. */
function forward({ origin, headers }: ProxyServer, request: ClientRequest): HttpAgent {
  request.prependOnceListener("response", (response) => {
    if (response.statusCode !== 407) return;
    request.emit("error", refusal(origin, 407));
    response.resume();
  });
  return new HttpProxyAgent(origin, { headers });
}

function refusal(origin: string, status: number | undefined): Error {
  const remedy = status === 407 ? "Check its user name and password." : "Check that it allows and can reach this host.";
  return new Error(`the proxy ${origin} answered ${status}. ${remedy}`);
}
