import * as z from "zod";
import { fileRef, recordType, verifiedImage } from "./catalog.ts";
import { statusReport } from "./reports.ts";

// What the pipeline remembers beside the catalog. A pipeline key signs each record, and all can be made again.

const clusterStatus = z.object({ report: statusReport, heardAt: z.int() });
export type ClusterStatus = z.infer<typeof clusterStatus>;

const cachedImage = verifiedImage.extend({ checkedAt: z.int() });

/** What `export-gke` last did with a file. */
const exportedFile = fileRef.extend({
  export: z.string(),
  /** Of the entry that it was made from. */
  generation: z.int(),
  /** The object's generation in the bucket, if there is one of ours. */
  version: z.string().optional(),
  exported: z.array(z.string()),
  skipped: z.array(z.object({ name: z.string(), reason: z.string() })),
  error: z.string().optional(),
});
export type ExportedFile = z.infer<typeof exportedFile>;

/** The day on which an expiry was last announced. */
const notice = z.object({ day: z.int() });

export const stateRecords = {
  clusterStatus: recordType("cluster-status", clusterStatus),
  cachedImage: recordType("cached-image", cachedImage),
  exportedFile: recordType("exported-file", exportedFile),
  notice: recordType("notice", notice),
};
