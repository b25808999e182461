import * as z from "zod";
import { fileRef } from "./catalog.ts";

// What `hallpass status -o json` prints. A later release may add fields, and changes none.

const time = z.iso.datetime();

const imageStatus = z.object({
  container: z.string(),
  image: z.string().nullable(),
  admittedBy: z
    .enum(["name", "unchecked digest", "verified digest", "signed digest"])
    .describe("The weakest of the ways in which the entry admits an image."),
  digests: z.array(z.object({ digest: z.string(), verified: z.boolean(), signedBy: z.string().nullable() })),
});

const installation = z.object({
  cluster: z.string(),
  state: z.enum(["installed", "pending", "stale", "failed", "removing"]),
  generation: z.int().nullable().describe("Of the entry that is in force there."),
  silent: z.boolean().describe("If so, this is only the last that was heard."),
  error: z.string().nullable(),
});

const exportStatus = z.object({
  export: z.string(),
  state: z.enum(["exported, unconfirmed", "skipped", "pending", "failed"]),
  notes: z.array(z.string()),
});

const fileStatus = fileRef.extend({
  state: z
    .enum(["verified", "refused", "removed", "delayed"])
    .describe("A removed file is listed while a cluster still has it."),
  generation: z.int(),
  sha256: z.string().nullable().describe("Of the newest upload."),
  signedBy: z.string().nullable(),
  delay: z.string().nullable().describe("Why a newer version, or newer trust settings, have no verdict yet."),
  problems: z.array(z.string()),
  warnings: z.array(z.string()),
  allowlists: z
    .array(z.object({ name: z.string(), expiresAt: time.nullable(), images: z.array(imageStatus) }))
    .describe("For a refused file, those of its last good version."),
  clusters: z.array(installation).describe("Each that has the file, or should."),
  exports: z.array(exportStatus),
});

const clusterSummary = z.object({
  name: z.string(),
  group: z.string().nullable(),
  state: z.enum(["reporting", "silent", "never reported"]),
  heardAt: time.nullable(),
  installed: z.int(),
  behind: z.int().describe("Files that it should have, and has not in their newest version."),
  problem: z.string().nullable(),
});

export const fleetStatus = z.object({
  files: z.array(fileStatus),
  clusters: z.array(clusterSummary),
  expiring: z.array(fileRef.extend({ allowlist: z.string(), expiresAt: time, expired: z.boolean() })),
  deadLetters: z.int(),
  pipelineProblem: z.string().nullable(),
});

export type FleetStatus = z.infer<typeof fleetStatus>;
export type FileSummary = z.infer<typeof fileStatus>;
export type ClusterSummary = z.infer<typeof clusterSummary>;
export type ImageStatus = z.infer<typeof imageStatus>;
export type Installation = z.infer<typeof installation>;
export type ExportStatus = z.infer<typeof exportStatus>;
