import { createRemoteJWKSet, errors, jwtVerify } from "jose";
import type { GcsPushSettings } from "../../schemas/config/pipeline-config.ts";
import { HallpassError, messageOf } from "../../schemas/errors.ts";

/** Takes a request's `Authorization` header. Throws `untrusted`, or `unavailable` if Google's keys cannot be had. */
export type PushAuthenticator = (authorization: string | undefined) => Promise<void>;

const issuer = ["https://accounts.google.com", "accounts.google.com"];

/** Anyone can have Google sign a token for any audience, so the account in it is what counts. */
export function pushAuthenticator({ audience, serviceAccounts, keysUrl }: GcsPushSettings): PushAuthenticator {
  const keys = createRemoteJWKSet(new URL(keysUrl));
  const keyFor: Parameters<typeof jwtVerify>[1] = (...token: Parameters<typeof keys>) =>
    keys(...token).catch((cause: unknown) => {
      if (cause instanceof errors.JWKSNoMatchingKey || cause instanceof errors.JWKSMultipleMatchingKeys) throw cause;
      throw new HallpassError("unavailable", `cannot read ${keysUrl}: ${messageOf(cause)}`, { cause });
    });

  return async (authorization) => {
    const [, token = ""] = /^Bearer (.+)$/i.exec(authorization ?? "") ?? [];
    const checks = { issuer, audience, algorithms: ["RS256"], requiredClaims: ["exp"], clockTolerance: 60 };
    const { payload } = await jwtVerify(token, keyFor, checks).catch((cause: unknown) => {
      if (cause instanceof HallpassError) throw cause;
      throw new HallpassError("untrusted", `the token is refused: ${messageOf(cause)}`, { cause });
    });
    if (payload.email_verified !== true || !serviceAccounts.some((account) => account === payload.email)) {
      throw new HallpassError("untrusted", "the token is not from one of gcsPush.serviceAccounts");
    }
  };
}
