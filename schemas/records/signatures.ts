import * as z from "zod";

/** What is kept of a keyless signature's certificate, to tell later whether its signer is still trusted. */
const certificate = z.object({
  issuer: z.string(),
  /** The id of the certificate authority. */
  authority: z.string(),
  issuedAt: z.int(),
});

/** Who signed a file or an image. */
export const signed = z.object({
  /** The id of a key, or the identity in a certificate. */
  signedBy: z.string(),
  certificate: certificate.optional(),
});
export type SignedBy = z.infer<typeof signed>;

/** A signature on a file, from one of its source's signers. */
export const approval = signed.extend({
  /** The signer's. Approvals under one name count once. */
  name: z.string(),
  /** The signature's id. */
  signature: z.string(),
});
export type Approval = z.infer<typeof approval>;

/** The same, as people and subscribers are told it. */
export const approver = z.object({
  name: z.string().describe("The signer's name in the configuration, or else its key's id or its identity."),
  signedBy: z.string().describe("The id of the key, or the identity in the certificate."),
  issuer: z.string().optional().describe("Of the identity."),
});
export type Approver = z.infer<typeof approver>;

/** What an upload lacks. */
export const missingApprovals = z.object({
  count: z.int().describe("How many more approvals it needs."),
  from: z.array(z.string()).describe("The signers who could give them."),
  onlyFault: z.boolean().describe("Whether someone has approved it, and nothing else is known to be wrong with it."),
});
export type MissingApprovals = z.infer<typeof missingApprovals>;

/** A signature that has been beside a version that its file still has. */
export const seenSignature = z.object({
  id: z.string(),
  /** Of the version. */
  sha256: z.string(),
  /** It has counted for this file, and so goes on counting here even if it is spent elsewhere. */
  accepted: z.boolean().optional(),
});
export type SeenSignature = z.infer<typeof seenSignature>;

/** A signature whose version has left a file. That is given as the hash of its source and path. */
export const spentSignature = z.object({ id: z.string(), file: z.string() });
export type SpentSignature = z.infer<typeof spentSignature>;

/** A signature whose version had been copied to this file when the original was deleted. */
export const movedSignature = spentSignature.extend({ at: z.int() });

/** A source's signers, by their ids. */
export const signerIds = z.object({
  files: z.array(z.string()),
  /** By repository. */
  images: z.record(z.string(), z.array(z.string())),
  /** Those of the trusted root, if any signer is an identity. */
  authorities: z.array(z.string()).optional(),
  /** How many a file needs, if that is more than one. */
  approvals: z.int().optional(),
});
export type SignerIds = z.infer<typeof signerIds>;
