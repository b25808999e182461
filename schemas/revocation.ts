import * as z from "zod";
import { generation, recordType } from "./catalog.ts";
import { objectName } from "./names.ts";

export const imageDigest = /^sha256:[0-9a-f]{64}$/;

/** The last word on one allowlist or image. Only a later word undoes it, and never its absence. */
export const revocation = z.object({
  /** An allowlist's name, or an image's digest. No name has a colon. */
  target: z.union([objectName, z.string().regex(imageDigest)]),
  generation,
  lifted: z.boolean(),
  reason: z.string().max(1000),
  /** Who ran the command, in their own words. */
  by: z.string().max(200),
  /** When they did. Signing the record again changes its generation, and not this. */
  at: z.int(),
  /** For an image: its index's manifests, and the indexes that hold it, as far as the catalog knew them. */
  related: z.array(z.string()).default([]),
});

export type Revocation = z.infer<typeof revocation>;

export const revocationRecord = recordType("revocation", revocation);
