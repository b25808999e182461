import { dsse } from "@sigstore/core";
import { describe, expect, test } from "vitest";
import { checkBundleSignature, checkLegacySignature } from "../../../rules/approvals/image.ts";
import { signaturePredicate } from "../../../rules/signatures/signature.ts";
import { approver, keyKinds } from "../../support/approvers.ts";
import { digest } from "../../support/objects.ts";

const signed = digest("a");

/** Each signs the image `signed`, and gives a function that checks the signature for an image. */
const layouts = {
  legacy(key, hash: string) {
    const critical = { type: "cosign container image signature", image: { "docker-manifest-digest": signed } };
    const payload = Buffer.from(JSON.stringify({ critical }));
    const annotations = { "dev.cosignproject.cosign/signature": key.signBytes(payload, hash).toString("base64") };
    return (image: string, signer) => checkLegacySignature(payload, annotations, image, [signer]).is;
  },
  bundle(key, hash: string) {
    const payloadType = "application/vnd.in-toto+json";
    const subject = [{ digest: { sha256: signed.slice(-64) } }];
    const payload = Buffer.from(JSON.stringify({ predicateType: signaturePredicate, subject }));
    const sig = key.signBytes(dsse.preAuthEncoding(payloadType, payload), hash).toString("base64");
    const bundle = JSON.stringify({
      mediaType: "application/vnd.dev.sigstore.bundle.v0.3+json",
      verificationMaterial: { publicKey: { hint: "a" } },
      dsseEnvelope: { payloadType, payload: payload.toString("base64"), signatures: [{ sig }] },
    });
    return (image: string, signer) => checkBundleSignature(Buffer.from(bundle), image, [signer]).is;
  },
};

describe.each(Object.keys(keyKinds))("a %s key", (kind) => {
  const [key, stranger] = [approver("key", kind), approver("stranger", kind)];

  describe.each(Object.entries(layouts))("in the %s layout", (_, sign) => {
    test.each(kind === "Ed25519" ? ["its own hash"] : ["sha256", "sha384", "sha512"])(
      "signs one image with %s",
      (hash) => {
        const check = sign(key, hash);
        expect(check(signed, key.signer)).toBe("signed");
        expect(check(digest("b"), key.signer)).toBe("other-image");
        expect(check(signed, stranger.signer)).toBe("wrong-key");
      },
    );

    if (kind !== "Ed25519")
      test("signs nothing with SHA-1", () => {
        expect(sign(key, "sha1")(signed, key.signer)).toBe("wrong-key");
      });
  });
});
