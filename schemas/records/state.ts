import * as z from "zod";
import { content, fileRef, upload, verifiedImage } from "./catalog.ts";
import { statusReport } from "./reports.ts";

// What the pipeline remembers beside the catalog. A pipeline key signs each record, and all can be made again.

export const clusterStatus = z.object({ report: statusReport, heardAt: z.int() });
export type ClusterStatus = z.infer<typeof clusterStatus>;

export const cachedImage = verifiedImage.extend({ checkedAt: z.int() });

/** What `export-gke` last did with a file. */
export const exportedFile = fileRef.extend({
  export: z.string(),
  /** Of the entry that it was made from. */
  generation: z.int(),
  /** The generations of our objects in the bucket, separated by commas, if there are any. */
  version: z.string().optional(),
  exported: z.array(z.string()),
  skipped: z.array(z.object({ name: z.string(), reason: z.string() })),
  error: z.string().optional(),
  /** What could withdraw each copy. The catalog no longer says, once the file has gone. */
  basis: z
    .object({
      trust: z.string(),
      images: z.array(verifiedImage),
      copies: z.array(
        z.object({ path: z.string(), name: z.string(), lists: z.array(z.string()), lapsesAt: z.number().optional() }),
      ),
    })
    .optional(),
  /** By NATS's clock: since when the copies have been kept although their source was emptied. */
  heldSince: z.int().optional(),
});
export type ExportedFile = z.infer<typeof exportedFile>;

/** What `rollout undo` would bring back. It counts only while the entry has the same trust hash and standing. */
export const earlierVersion = fileRef.extend({ trust: z.string(), standing: z.string(), content });

/** When every wave that an entry has reached was first seen to have it. */
export const bake = fileRef.extend({ generation: z.int(), since: z.int() });
export type Bake = z.infer<typeof bake>;

/** A version that is waiting for a registry, or for the archive. */
export const delayedFile = fileRef.extend({
  upload,
  waitsFor: z.literal("archive").optional(),
  error: z.string(),
  /** If a hint from `reconcile` was the first to fail: the time of its listing. */
  startedBy: z.int().optional(),
});
export type DelayedFile = z.infer<typeof delayedFile>;

/** A worker's clock that was far from NATS's. */
const workerClock = z.object({ host: z.string(), aheadMs: z.int(), seenAt: z.int() });
export type WorkerClock = z.infer<typeof workerClock>;

/** The settings that the workers run with, which one of them renews every few seconds. */
export const workerSettings = z.object({
  hash: z.string(),
  /** Higher for newer settings. Like a generation, it is the time unless that would not be higher. */
  loadedAt: z.int(),
  /** The hashes of the last few settings that newer ones have replaced. */
  replaced: z.array(z.string()).optional(),
  seenAt: z.int(),
  /** How far the clock of the worker that renewed it is ahead of NATS's. */
  aheadMs: z.int().optional(),
  clocks: z.array(workerClock).optional(),
  /** For a host that renews it less often. */
  holdsMs: z.int().optional(),
  /** Each source's trust hash. */
  trust: z.record(z.string(), z.string()),
  /** Why a newer configuration was not taken up. */
  fault: z.string().optional(),
  /** The version of Hallpass that renewed it last. */
  release: z.string().optional(),
});
export type WorkerSettings = z.infer<typeof workerSettings>;

/** After this long without a renewal, no worker has those settings any more. */
export const workerSettingsMs = 30_000;

/** The day on which something was last done, such as announcing an expiry. */
export const notice = z.object({ day: z.int() });

/** How far `archive-events` has read the event stream: the last message's time and sequence number. */
export const archiveProgress = z.object({
  storedAt: z.int(),
  sequence: z.int(),
  ranAt: z.int(),
  /** When a run last found that the stream had let messages go before they were archived. */
  lostAt: z.int().optional(),
});

export type ArchiveProgress = z.infer<typeof archiveProgress>;

/** The generation of a revocation that is in the archive. */
export const keptRevocation = z.object({ target: z.string(), generation: z.int() });

/** The start of the last period for which a worker undertook to send a function its tick. */
export const claimedTick = z.object({ dueAt: z.int() });

/** How the last run of a scheduled function, or of a step in one, ended. */
export const lastRun = z.object({ name: z.string(), error: z.string().optional() });
export type LastRun = z.infer<typeof lastRun>;

/** What the workers have seen of a source's bucket. */
export const sourceStatus = z.object({
  source: z.string(),
  /** The last complete listing. */
  listing: z
    .object({
      startedAt: z.int(),
      files: z.int(),
      /** Hashes of where the source is, and of its files' paths and versions. */
      place: z.string(),
      content: z.string(),
      /** A file that the catalog did not have yet. */
      pending: z.string().optional(),
    })
    .optional(),
  /** Why `reconcile` could not list the bucket, or read a file in it, when it last tried. */
  error: z.string().optional(),
  /** The times between which a file last changed, as two listings show. */
  changed: z.object({ after: z.int(), before: z.int() }).optional(),
  /** When a notification last came. It can be up to `notifiedEveryMs` too early. */
  notifiedAt: z.int().optional(),
  /** The last few probes whose notifications came. */
  probes: z.array(z.string()).optional(),
  /** A hash of the place in which files were last seen. An emptying clears it. */
  filledIn: z.string().optional(),
  /** The catalog's revision when the source was found emptied. The file of every entry up to it had gone. */
  emptiedUpTo: z.int().optional(),
});
export type SourceStatus = z.infer<typeof sourceStatus>;

/** A burst of uploads costs one write in this time. */
export const notifiedEveryMs = 5000;
