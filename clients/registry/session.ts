import { LRUCache } from "lru-cache";
import * as z from "zod";
import { codeOf, HallpassError, Postponed } from "../../schemas/errors.ts";
import { isLoopback } from "../../schemas/names.ts";
import { systemClock } from "../control/clock.ts";
import { Outage } from "../control/outage.ts";
import { retry } from "../control/retry.ts";
import { jsonOrNothing } from "../json.ts";
import { type Challenge, parseChallenges } from "./challenge.ts";
import { type Credentials, credentialsFor } from "./credentials.ts";
import { type Exchange, exchange, type Reply, type Route, retryAfterMs } from "./http.ts";

export interface RegistrySettings {
  /** In its canonical spelling. */
  host: string;
  /** Certificate authorities in PEM form, in place of the system's. */
  ca?: string[];
  dockerConfig?: string;
}

interface Login {
  authorization: string;
  /** What it answered. They are kept because a 403 or a 400 brings none. */
  challenges: Challenge[];
  /** The referrers API answered 400 while this was fresh, so that status does not mean that it has expired. */
  lacksReferrers?: boolean;
}

const token = z
  .string()
  .regex(/^[!-~]*$/)
  .optional();
const tokenReply = z.object({ token, access_token: token });

/** A shorter `Retry-After` is waited out on the spot. */
const maxRetryAfterMs = 3000;
const restMs = 1000;

/** The registry itself has said for how long. */
class RetryAfter extends Postponed {}

export function originOf(host: string): URL {
  return new URL(`https://${host === "docker.io" ? "registry-1.docker.io" : host}`);
}

/** Requests to one registry, with its authentication, and with the pauses that it asks for. */
export class Session {
  readonly #settings: RegistrySettings;
  readonly #route: Route;
  readonly #origin: URL;
  /** By repository. */
  readonly #logins = new LRUCache<string, Login>({ max: 1000 });
  readonly #pendingLogins = new Map<string, Promise<Login | undefined>>();
  readonly #outage = new Outage(systemClock, restMs);

  constructor(settings: RegistrySettings) {
    this.#settings = settings;
    this.#origin = originOf(settings.host);
    this.#route = { isLoopback: isLoopback(this.#origin), ca: settings.ca };
  }

  /** Throws `unavailable` for an outage, and asks nothing more until it should be over. */
  async get(repository: string, path: string, accept?: string): Promise<Reply> {
    this.#outage.throwIfResting();
    try {
      return await this.#getAuthorized(repository, path, accept);
    } catch (cause) {
      throw codeOf(cause) === "unavailable" ? this.#outage.rest(cause) : cause;
    }
  }

  async #getAuthorized(repository: string, path: string, accept?: string): Promise<Reply> {
    const ask = (login?: Login) => this.#ask(`/v2/${repository}/${path}`, accept, login?.authorization);
    const cached = this.#logins.get(repository);
    const reply = await ask(cached);
    // A refusal from where we were redirected to is not the registry's, and gets no credentials.
    const challenges = reply.url.origin === this.#origin.origin && challengesAfter(reply, cached);
    const fresh = challenges && (await this.#replaceLogin(repository, cached, challenges));
    if (!fresh) return reply;
    const second = await ask(fresh);
    if (refusesReferrers(second)) fresh.lacksReferrers = true;
    return second;
  }

  /** Requests that were refused together share one login. */
  async #replaceLogin(repository: string, refused: Login | undefined, challenges: Challenge[]) {
    const newest = this.#logins.get(repository);
    if (newest && newest !== refused) return newest;
    const pending =
      this.#pendingLogins.get(repository) ??
      this.#logIn(repository, challenges).finally(() => this.#pendingLogins.delete(repository));
    this.#pendingLogins.set(repository, pending);
    return pending;
  }

  async #logIn(repository: string, challenges: Challenge[]): Promise<Login | undefined> {
    const authorization = await this.#answer(challenges, repository);
    if (!authorization) return undefined;
    const login = { authorization, challenges };
    this.#logins.set(repository, login);
    return login;
  }

  /** On loopback, and only there, a server that does not speak TLS is asked again in plain HTTP. */
  async #ask(path: string, accept: string | undefined, authorization: string | undefined): Promise<Reply> {
    const url = new URL(path, this.#origin);
    try {
      return await this.#exchange({ url, accept, authorization });
    } catch (error) {
      const isPlain = error instanceof Error && codeOf(error.cause) === "EPROTO";
      if (!isPlain || url.protocol !== "https:" || !this.#route.isLoopback || this.#route.ca) throw error;
      this.#origin.protocol = "http:";
      return this.#ask(path, accept, authorization);
    }
  }

  async #answer(challenges: Challenge[], repository: string): Promise<string | undefined> {
    const { host, dockerConfig } = this.#settings;
    const credentials = dockerConfig ? await credentialsFor(host, dockerConfig) : undefined;
    const bearer = challenges.find(({ scheme }) => scheme === "bearer");
    if (!bearer) return basicHeader(credentials);

    const reply = await this.#exchange(tokenRequest(bearer, repository, credentials));
    const tokens = reply.status === 200 ? tokenReply.safeParse(jsonOrNothing(reply.body.toString())).data : undefined;
    const granted = tokens?.token || tokens?.access_token;
    return granted && `Bearer ${granted}`;
  }

  #exchange(request: Exchange): Promise<Reply> {
    return retry(() => exchange(request, this.#route).then(unlessOutage), {
      clock: systemClock,
      maxDelayMs: 0,
      shouldRetry: (error, failures) => error instanceof RetryAfter && error.afterMs <= maxRetryAfterMs && failures < 3,
    });
  }
}

/** What a new login must answer, if the reply calls for one. ECR refuses an expired token with 403 or 400. */
function challengesAfter(reply: Reply, sent: Login | undefined): Challenge[] | undefined {
  if (reply.status === 401) return parseChallenges(reply.headers["www-authenticate"] ?? "");
  if (sent?.lacksReferrers && refusesReferrers(reply)) return undefined;
  return reply.status === 403 || reply.status === 400 ? sent?.challenges : undefined;
}

function refusesReferrers({ status, url }: Reply): boolean {
  return status === 400 && /\/referrers\/[^/]+$/.test(url.pathname);
}

function unlessOutage(reply: Reply): Reply {
  const answer = `${reply.url.host} answered ${reply.status}`;
  if (isFromProxy(reply)) throw new Postponed(`${answer} with a page, and not as a registry`, restMs);
  if ((reply.status < 500 && reply.status !== 429 && reply.status !== 408) || isUnimplemented(reply)) return reply;
  const afterMs = retryAfterMs(reply);
  throw afterMs === undefined ? new Postponed(answer, restMs) : new RetryAfter(answer, afterMs);
}

/** An ingress whose registry is away has a 404 of its own, or a notice. Neither says anything of an image. */
function isFromProxy(reply: Reply): boolean {
  const { status, headers, url } = reply;
  if (headers["docker-distribution-api-version"] || !/\/v2\/.*\/manifests\//.test(url.pathname)) return false;
  const type = headers["content-type"] ?? "";
  return (
    (status === 200 && type.startsWith("text/html")) ||
    (status === 404 && type.startsWith("text/") && jsonOrNothing(reply.body.toString()) === undefined)
  );
}

function isUnimplemented({ status, url }: Reply): boolean {
  return status === 501 && url.pathname.includes("/referrers/");
}

function tokenRequest({ parameters }: Challenge, repository: string, credentials: Credentials | undefined): Exchange {
  const realm = parameters.get("realm") ?? "";
  if (!URL.canParse(realm)) throw new HallpassError("untrusted", "it names no token service");
  const url = new URL(realm);
  const query = credentials?.identityToken ? new URLSearchParams() : url.searchParams;
  query.set("service", parameters.get("service") ?? "");
  for (const scope of (parameters.get("scope") ?? `repository:${repository}:pull`).split(" "))
    query.append("scope", scope);
  if (!credentials?.identityToken) return { url, authorization: basicHeader(credentials) };

  const grant = { grant_type: "refresh_token", refresh_token: credentials.identityToken, client_id: "hallpass" };
  return { url, form: new URLSearchParams([...query, ...Object.entries(grant)]) };
}

function basicHeader(credentials: Credentials | undefined): string | undefined {
  return credentials?.basic && `Basic ${credentials.basic}`;
}
