import { decodeJwt } from "jose";
import { LRUCache } from "lru-cache";
import pLimit from "p-limit";
import * as z from "zod";
import type { Clock } from "../../../clients/control/clock.ts";
import type { KubeApi } from "../../../clients/kubernetes/api.ts";
import { pathOf, resources } from "../../../clients/kubernetes/resources.ts";
import { sha256 } from "../../../rules/catalog/keys.ts";
import { gatewayAudience } from "../../../schemas/messages/node-api.ts";
import { HttpError } from "./http-error.ts";

/** A node, as its credential names it. */
export interface NodeIdentity {
  name: string;
  uid: string;
  pool?: string;
  /** Throws if the credential no longer stands for this node. */
  confirm?(): void;
}

/** A token goes on working for at most this long after its pod has gone. */
const rememberMs = 30_000;
const maxRemembered = 50_000;
/** Anyone can send tokens that look real. One that has passed before waits behind none of them. */
const maxNewAtOnce = { inAll: 256, fromAddress: 16 };
/** Each review at once takes a connection. Unbounded, a slow API server would get one for every node, and slow further. */
const maxRepeatsAtOnce = 32;
/** A turn that comes later than this is of no use: the node has nearly given up. */
const maxWaitMs = 10_000;

const tokenReview = z.object({
  status: z.object({
    authenticated: z.boolean().default(false),
    audiences: z.array(z.string()).default([]),
    user: z
      .object({ username: z.string().optional(), extra: z.record(z.string(), z.array(z.string())).default({}) })
      .prefault({}),
  }),
});

/** Tells which node a projected service account token is from. The API server checks it, and its answer is kept briefly. */
export class NodeTokens {
  readonly #api: Pick<KubeApi, "call">;
  readonly #user: string;
  readonly #clock: Clock;
  /** By the token's hash. The `ttl` only frees the memory, and `until` decides. */
  readonly #known = new LRUCache<string, { until: number; identity: Promise<NodeIdentity> }>({
    maxSize: maxRemembered,
    sizeCalculation: () => 1,
    ttl: rememberMs,
    ttlAutopurge: true,
  });
  /** The hashes of the tokens that last passed. */
  readonly #passed = new LRUCache<string, true>({ maxSize: maxRemembered, sizeCalculation: () => 1 });
  /** Who sent each new token that is under review. */
  readonly #askers: string[] = [];
  readonly #inTurn = pLimit(maxRepeatsAtOnce);

  constructor(api: Pick<KubeApi, "call">, user: string, clock: Clock) {
    this.#clock = clock;
    this.#api = api;
    this.#user = user;
  }

  async identify(authorization: string | undefined, address = ""): Promise<NodeIdentity> {
    const [, token = ""] = /^Bearer (\S+)$/i.exec(authorization ?? "") ?? [];
    const [key, now] = [sha256(token), this.#clock.now()];
    const known = this.#known.get(key);
    if (known && now < known.until) return known.identity;

    const until = Math.min(now + rememberMs, expiryOfToken(token, now));
    const hasPassed = this.#passed.has(key);
    if (!hasPassed && this.#isBusyFor(address)) throw busy();
    const identity = hasPassed ? this.#reviewAgain(token, key) : this.#reviewNew(token, key, address);
    this.#known.set(key, { until, identity });
    return identity;
  }

  #isBusyFor(address: string): boolean {
    const { inAll, fromAddress } = maxNewAtOnce;
    return this.#askers.length >= inAll || this.#askers.filter((it) => it === address).length >= fromAddress;
  }

  #reviewNew(token: string, key: string, address: string): Promise<NodeIdentity> {
    this.#askers.push(address);
    return this.#review(token, key).finally(() => this.#askers.splice(this.#askers.indexOf(address), 1));
  }

  #reviewAgain(token: string, key: string): Promise<NodeIdentity> {
    const deadline = this.#clock.now() + maxWaitMs;
    return this.#inTurn(() => {
      if (this.#clock.now() < deadline) return this.#review(token, key);
      this.#known.delete(key);
      throw busy();
    });
  }

  async #review(token: string, key: string): Promise<NodeIdentity> {
    const { apiVersion, kind } = resources.tokenReviews;
    const body = { apiVersion, kind, spec: { token, audiences: [gatewayAudience] } };
    try {
      const reply = await this.#api.call({ method: "POST", path: pathOf(resources.tokenReviews), body, idleMs: 5000 });
      const node = this.#nodeIn(tokenReview.parse(reply.body));
      this.#passed.set(key, true);
      return node;
    } catch (error) {
      // An outage says nothing of the token.
      (error instanceof HttpError ? this.#passed : this.#known).delete(key);
      throw error;
    }
  }

  /** Any pod can ask for a token with our audience, so the account is what counts. */
  #nodeIn({ status: { authenticated, audiences, user } }: z.infer<typeof tokenReview>): NodeIdentity {
    if (!authenticated || !audiences.includes(gatewayAudience)) throw new HttpError(401, invalid);
    if (user.username !== this.#user) throw new HttpError(403, `the token is not from ${this.#user}`);
    const [name, uid] = ["node-name", "node-uid"].map(
      (claim) => user.extra[`authentication.kubernetes.io/${claim}`]?.[0],
    );
    if (!name || !uid)
      throw new HttpError(403, "the token names no node. Use a pod's projected token, on Kubernetes 1.30 or later");
    return { name, uid };
  }
}

const busy = () => new HttpError(429, "too many tokens are being checked", 1);
const invalid = `give a valid service account token for the audience ${gatewayAudience}`;

/** Nothing is believed here. It only keeps junk from the API server, and an answer from outliving its token. */
function expiryOfToken(token: string, now: number): number {
  try {
    const { exp = 0, aud } = decodeJwt(token);
    if ([aud].flat().includes(gatewayAudience) && exp * 1000 > now) return exp * 1000;
  } catch {
    // It is refused below.
  }
  throw new HttpError(401, invalid);
}
