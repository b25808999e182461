import { nkeys } from "nats";

/** A new NATS user: the private half of an NKey. */
export function createUserSeed(): string {
  return Buffer.from(nkeys.createUser().getSeed()).toString();
}

/** The name by which a server's configuration knows the user. It is not a secret. */
export function publicKeyOfSeed(seed: string): string {
  return nkeys.fromSeed(Buffer.from(seed.trim())).getPublicKey();
}
