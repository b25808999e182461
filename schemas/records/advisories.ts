import * as z from "zod";

// The pipeline's copy of OSV's export.

/** As OSV names its folders. */
export const exportedEcosystems = ["Go", "crates.io"] as const;

/** What a server gave, by which it can later tell that nothing has changed. */
const validators = z.object({ etag: z.string().optional(), lastModified: z.string().optional() });
export type Validators = z.infer<typeof validators>;

const goodCopy = z.object({
  /** Of its parts together. */
  hash: z.string(),
  parts: z.int().min(1),
  /** Stands for the URL that it came from, and the release that read it. */
  origin: z.string(),
  validators,
  /** When the export was last seen to be the same. */
  confirmedAt: z.int(),
});
export type GoodCopy = z.infer<typeof goodCopy>;

/** How one ecosystem's refresh stands. */
export const advisoryRefresh = z.object({
  ecosystem: z.string(),
  origin: z.string(),
  triedAt: z.int(),
  /** Why the last try failed. */
  error: z.string().optional(),
  copy: goodCopy.optional(),
});
export type AdvisoryRefresh = z.infer<typeof advisoryRefresh>;

export const advisoryPart = z.object({ ecosystem: z.string(), hash: z.string(), part: z.int(), data: z.string() });
