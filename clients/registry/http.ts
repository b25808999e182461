import { once } from "node:events";
import { request as httpRequest, type IncomingHttpHeaders, type IncomingMessage } from "node:http";
import { request as httpsRequest } from "node:https";
import { BlockList, isIP, isIPv6 } from "node:net";
import { HallpassError, messageOf } from "../../schemas/errors.ts";
import { limits } from "../../schemas/limits.ts";
import { isLoopback } from "../../schemas/names.ts";
import { proxyFor } from "../proxy/settings.ts";
import { readLimited } from "../read-stream.ts";

export interface Exchange {
  url: URL;
  accept?: string;
  authorization?: string;
  /** Makes it a POST, which is never redirected. */
  form?: URLSearchParams;
  /** Headers that make it conditional. */
  conditions?: Record<string, string>;
  maxBytes?: number;
  /** For the whole of the reply. */
  timeoutMs?: number;
}

export interface Reply {
  /** Where it came from, after redirects. */
  url: URL;
  status: number;
  headers: IncomingHttpHeaders;
  /** Cut one byte past the limit. */
  body: Buffer;
}

/** What is trusted on the way to one registry. */
export interface Route {
  isLoopback: boolean;
  ca: string[] | undefined;
}

const requestMs = 20_000;
const maxRedirects = 5;

/** Other spellings of this machine, and the link-local addresses at which clouds serve credentials. */
const nearby = new BlockList();
nearby.addSubnet("0.0.0.0", 8);
nearby.addSubnet("127.0.0.0", 8);
nearby.addSubnet("169.254.0.0", 16);
nearby.addSubnet("::", 127, "ipv6");
nearby.addSubnet("fe80::", 10, "ipv6");

/** A registry may send us on to its token service or its storage, but not to plain HTTP, nor back to this machine. */
export function refuseUnsafe(url: URL, route: Route): void {
  const isSafe = isLoopback(url)
    ? route.isLoopback && /^https?:$/.test(url.protocol)
    : url.protocol === "https:" && !isNearby(url);
  if (!isSafe)
    throw new HallpassError("untrusted", `it points to ${url.protocol}//${url.host}, which is not safe to ask`);
}

function isNearby({ hostname }: URL): boolean {
  const address = hostname.replace(/^\[|\]$/g, "");
  return (
    /(^|\.)localhost\.?$/.test(hostname) ||
    (isIP(address) !== 0 && nearby.check(address, isIPv6(address) ? "ipv6" : "ipv4"))
  );
}

/** Follows redirects, and takes `Authorization` to no other origin than the first. */
export async function exchange(first: Exchange, route: Route): Promise<Reply> {
  let { url, authorization } = first;
  for (let redirects = 0; redirects <= maxRedirects; redirects++) {
    refuseUnsafe(url, route);
    const reply = await send({ ...first, url, authorization }, route.ca);
    const { location = "" } = reply.headers;
    const isRedirect = [301, 302, 303, 307, 308].includes(reply.status) && URL.canParse(location, url.href);
    if (!isRedirect || first.form) return reply;
    url = new URL(location, url);
    if (url.origin !== first.url.origin) authorization = undefined;
  }
  throw new HallpassError("unavailable", `${first.url.host} redirects without end`);
}

/** One request, through the environment's proxy. */
export async function send(exchange: Exchange, ca?: string[]): Promise<Reply> {
  const { url, accept = "*/*", authorization, form, conditions } = exchange;
  const { maxBytes = limits.registryManifestBytes, timeoutMs = requestMs } = exchange;
  const headers = {
    accept,
    "user-agent": "hallpass",
    ...conditions,
    ...(authorization && { authorization }),
    ...(form && { "content-type": "application/x-www-form-urlencoded" }),
  };
  const options = { method: form ? "POST" : "GET", headers, ca, signal: AbortSignal.timeout(timeoutMs) };
  try {
    const agent = proxyFor(url) && (await import("../proxy/agent.ts")).agentFor(url);
    const request = (url.protocol === "https:" ? httpsRequest : httpRequest)(url, { ...options, agent });
    // An error after the headers also ends the body, where it is caught.
    request.on("error", () => undefined).end(form?.toString());
    const response: IncomingMessage = (await once(request, "response"))[0];
    const body = await readLimited(response, maxBytes);
    return { url, status: response.statusCode ?? 0, headers: response.headers, body };
  } catch (cause) {
    throw new HallpassError("unavailable", `cannot reach ${url.host}: ${messageOf(cause)}`, { cause });
  }
}

/** `Retry-After` is a number of seconds or a date. It is believed for up to an hour. */
export function retryAfterMs({ headers }: Reply): number | undefined {
  const text = headers["retry-after"] ?? "";
  const ms = /^\d+$/.test(text) ? Number(text) * 1000 : Date.parse(text) - Date.now();
  return Number.isNaN(ms) ? undefined : Math.min(Math.max(ms, 0), 3_600_000);
}
