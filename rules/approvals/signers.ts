import type { SignedBy } from "../../schemas/records/signatures.ts";
import { isPattern } from "../allowlist/patterns.ts";
import type { CosignKey } from "../signatures/cosign-key.ts";
import type { Authority, TrustedRoot } from "../signatures/trusted-root.ts";
import { unique } from "../text/order.ts";
import { matchesIdentity } from "./identity.ts";

/** Someone whose signature counts: a key, or an identity under a trusted root. Those of one name are one approver. */
export type TrustedSigner = { name: string } & (
  | (CosignKey & { root?: undefined })
  | { id: string; identity: string; root: TrustedRoot; key?: undefined }
);

export function keySigner(key: CosignKey, name = key.id): TrustedSigner {
  return { ...key, name };
}

/** Its id says all that `covers` needs. Neither part has a space. */
export function identitySigner(
  { identity, issuer, name = identity }: { identity: string; issuer: string; name?: string },
  root: TrustedRoot,
): TrustedSigner {
  return { id: `${issuer} ${identity}`, identity, name, root };
}

/** Whether the signer of this id is the one who signed. */
export function covers(id: string, { signedBy, certificate }: SignedBy): boolean {
  if (!certificate) return id === signedBy;
  const issuer = `${certificate.issuer} `;
  return id.startsWith(issuer) && matchesIdentity(id.slice(issuer.length), signedBy);
}

/** Whose a signature is today. It is only ever one signer's, so nobody counts both as themselves and under a pattern. */
export function signerOf(signed: SignedBy, signers: readonly TrustedSigner[]): TrustedSigner | undefined {
  const { certificate } = signed;
  const isVouchedFor = (it: Authority) => it.id === certificate?.authority && it.wasIssuing(certificate.issuedAt);
  const found = signers.filter(({ id, root }) => covers(id, signed) && (!root || root.authorities.some(isVouchedFor)));
  return found.find((it) => !it.root || !isPattern(it.identity)) ?? found[0];
}

export function namesOf(some: readonly { name: string }[]): string[] {
  return unique(some.map(({ name }) => name));
}
