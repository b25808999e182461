import type { FieldErrorDetail } from "../../schemas/problem.ts";
import type { SignedBy } from "../../schemas/records/signatures.ts";
import { isSignedWith } from "../signatures/cosign-key.ts";
import { isKeyless, verifyKeyless } from "../signatures/keyless.ts";
import type { Signature } from "../signatures/signature.ts";
import { printable } from "../text/printable.ts";
import { signerOf, type TrustedSigner } from "./signers.ts";

export type Verified = { signer: TrustedSigner; signed: SignedBy };

/** Who made a signature, or why it does not count. With `undefined`, none of the keys made it, and it says no more. */
export function verifySignature(
  signature: Signature,
  signers: readonly TrustedSigner[],
): Verified | FieldErrorDetail | undefined {
  const byKey = signers.find(({ key }) => key && isSignedWith(key, signature));
  if (byKey) return { signer: byKey, signed: { signedBy: byKey.id } };
  if (!isKeyless(signature)) return undefined;

  const root = signers.find((it) => it.root)?.root;
  if (!root) {
    return {
      message: "its signature is keyless, and only keys are trusted",
      remedy: "Have it signed with one of those, or trust the signer's identity and issuer.",
    };
  }
  const signed = verifyKeyless(signature, root);
  if ("remedy" in signed) return signed;
  const signer = signerOf(signed, signers);
  if (signer) return { signer, signed };
  return {
    message: `it is signed by an identity that is not trusted: ${printable(signed.signedBy, 500)}, of the issuer ${printable(signed.certificate.issuer)}`,
    remedy: "If that is who should sign it, trust that identity and issuer.",
  };
}
