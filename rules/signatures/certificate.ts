import type { KeyObject } from "node:crypto";
import { ASN1Obj, crypto, X509Certificate } from "@sigstore/core";

/**
 * The library's certificate, with the same answers in a quarter of the time. As it comes, it encodes every field again
 * for each comparison, and verifies the trusted root's own chain again for each signature.
 */
export class Certificate extends X509Certificate {
  readonly #verifiedBy = new WeakMap<X509Certificate, boolean>();

  override equals(other: X509Certificate): boolean {
    return this.root.value.equals(other.root.value);
  }

  override verify(issuer: X509Certificate = this): boolean {
    const isGood =
      this.#verifiedBy.get(issuer) ??
      crypto.verify(this.tbsCertificate.toDER(), keyOf(issuer), this.signatureValue, this.signatureAlgorithm);
    this.#verifiedBy.set(issuer, isGood);
    return isGood;
  }

  /** The library takes an extension out of a clone, so that list is the one part that may not be as it was parsed. */
  override get tbsCertificate(): ASN1Obj {
    return aroundList(super.tbsCertificate, this.extensions, ({ tag, value }) => new ASN1Obj(tag, value, []));
  }

  override clone(): X509Certificate {
    return new Certificate(aroundList(this.root, this.extensions, (part) => part));
  }
}

/** Copies the parts that lead down to `list`, and gives each of the others to `convert`. */
function aroundList(part: ASN1Obj, list: ASN1Obj[], convert: (part: ASN1Obj) => ASN1Obj): ASN1Obj {
  const holds = ({ subs }: ASN1Obj): boolean => subs === list || subs.some(holds);
  if (!holds(part)) return convert(part);
  return new ASN1Obj(
    part.tag,
    part.value,
    part.subs.map((it) => aroundList(it, list, convert)),
  );
}

const keys = new WeakMap<X509Certificate, KeyObject>();

export function keyOf(certificate: X509Certificate): KeyObject {
  const key = keys.get(certificate) ?? crypto.createPublicKey(certificate.publicKey);
  keys.set(certificate, key);
  return key;
}
