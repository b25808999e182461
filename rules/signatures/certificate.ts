import { ASN1Obj, X509Certificate } from "@sigstore/core";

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
    const isGood = this.#verifiedBy.get(issuer) ?? super.verify(issuer);
    this.#verifiedBy.set(issuer, isGood);
    return isGood;
  }

  override get tbsCertificate(): ASN1Obj {
    return asParsed(super.tbsCertificate);
  }

  /** The library takes an extension out of a clone, so that one must be encoded from its list of them. */
  override clone(): X509Certificate {
    return new EditedCertificate(ASN1Obj.parseBuffer(Buffer.from(asParsed(this.root).toDER())));
  }
}

class EditedCertificate extends X509Certificate {
  override get tbsCertificate(): ASN1Obj {
    const rebuilt = (it: ASN1Obj): ASN1Obj => {
      const holdsExtensions = [it, ...it.subs].some(({ subs }) => subs === this.extensions);
      return holdsExtensions ? new ASN1Obj(it.tag, it.value, it.subs.map(rebuilt)) : asParsed(it);
    };
    const { tag, value, subs } = super.tbsCertificate;
    return new ASN1Obj(tag, value, subs.map(rebuilt));
  }
}

/** It encodes as the bytes that it was read from, and not part by part. */
function asParsed({ tag, value }: ASN1Obj): ASN1Obj {
  return new ASN1Obj(tag, value, []);
}
