import * as z from "zod";
import { gkeApiVersion } from "../kubernetes/markers.ts";
import { documentMetadata } from "../kubernetes/metadata.ts";

export const synchronizerSpec = z.strictObject({
  allowlistPaths: z.array(z.string()).describe("Files, or dir/* for everything below a folder."),
  bucketName: z.string().optional().describe("The bucket of paths that name none. Without it, the default source."),
  projectNumber: z.int().optional().describe("Kept for GKE. Hallpass does not use it."),
});
export type SynchronizerSpec = z.infer<typeof synchronizerSpec>;

const fileStatus = z.object({
  filePath: z.string(),
  generation: z.int().describe("Rises by one with each update of the synchronizer or the file."),
  phase: z.enum(["Installed", "Failed", "Stale"]),
  lastError: z.string().optional(),
  lastSuccessfulSync: z.string().optional(),
  revision: z.string().optional().describe("Identifies the upload that this status describes."),
});
export type FileStatus = z.infer<typeof fileStatus>;

export const synchronizerStatus = z.object({
  conditions: z
    .array(
      z.object({
        type: z.string(),
        status: z.enum(["True", "False", "Unknown"]),
        reason: z.string(),
        message: z.string(),
        observedGeneration: z.int(),
        lastTransitionTime: z.string(),
      }),
    )
    .optional(),
  lastSyncAttempt: z.string().optional(),
  managedAllowlistStatus: z.array(fileStatus).optional(),
});
export type SynchronizerStatus = z.infer<typeof synchronizerStatus>;

/** A synchronizer in a file. */
export const allowlistSynchronizer = z.strictObject({
  apiVersion: z.literal(gkeApiVersion),
  kind: z.literal("AllowlistSynchronizer"),
  metadata: documentMetadata,
  spec: synchronizerSpec.optional(),
  status: z.unknown().optional(),
});

/** A synchronizer in a cluster. */
export const liveSynchronizer = z.object({
  metadata: z.object({
    name: z.string(),
    uid: z.string(),
    generation: z.int(),
    resourceVersion: z.string(),
  }),
  spec: z.object(synchronizerSpec.shape).prefault({ allowlistPaths: [] }),
  status: synchronizerStatus.optional().catch(undefined),
});
export type LiveSynchronizer = z.infer<typeof liveSynchronizer>;
