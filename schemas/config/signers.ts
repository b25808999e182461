import * as z from "zod";
import { filePath } from "./settings.ts";

export const issuerUrl = z
  .string()
  .regex(
    /^https?:\/\/[^\s*\\^$]+$/,
    "Give the issuer's URL exactly, such as https://token.actions.githubusercontent.com.",
  );

export const identityText = z.string().regex(/^\S+$/, "Give an email address, a URL or a pattern, with no spaces.");

const fields = z
  .strictObject({
    name: z
      .string()
      .regex(
        /^[\p{L}\p{N}][^\p{C},]{0,99}$/u,
        "Give up to 100 characters and no comma, and start with a letter or a digit.",
      )
      .optional()
      .describe("What reports call it. Signers with one name are one approver."),
    key: filePath.optional().describe("A cosign public key."),
    identity: identityText.optional().describe("What the certificate names: exactly, or as an RE2 pattern in ^ and $."),
    issuer: issuerUrl.optional().describe("The OIDC provider that vouched for the identity."),
  })
  .superRefine(({ key, identity, issuer }, context) => {
    if ((key === undefined) === (identity === undefined)) context.addIssue("Give either key, or identity and issuer.");
    else if ((identity === undefined) !== (issuer === undefined))
      context.addIssue({ code: "custom", path: ["issuer"], message: "Give identity and issuer together." });
  });

/** A path alone is a key. */
export const signers = z
  .array(
    z.union([filePath, fields], "Give the path of a public key, or a mapping with key, or with identity and issuer."),
  )
  .min(1, "List at least one public key or identity, or remove the field.");

export type SignerConfig = z.infer<typeof signers>[number];

export function fieldsOf(signer: SignerConfig): z.infer<typeof fields> {
  return typeof signer === "string" ? { key: signer } : signer;
}
