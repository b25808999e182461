import { X509Certificate } from "@sigstore/core";

/**
 * The library encodes a certificate again for each comparison, and verifies each link of a chain for each signature.
 * That is most of its time, and for the trusted root's own certificates it never comes out differently.
 */
export class Certificate extends X509Certificate {
  readonly #verifiedBy = new WeakMap<X509Certificate, boolean>();

  override equals(other: X509Certificate): boolean {
    return this.root.value.equals(other.root.value);
  }

  override verify(issuer: X509Certificate = this): boolean {
    const isGood = this.#verifiedBy.get(issuer) ?? super.verify(issuer);
    this.#verifiedBy.set(issuer, isGood);
    return isGood;
  }
}
