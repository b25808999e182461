import * as z from "zod";
import { unitMs } from "../time.ts";
import { workloadRef } from "./workload-summary.ts";

const findingKinds = ["no-allowlist", "image-differs", "tag-moved", "foreign-program", "advisory"] as const;
export type FindingKind = (typeof findingKinds)[number];

/** A way in which a running workload is no longer what was approved. */
export const finding = z.object({
  id: z.string().describe("The same for as long as its cause is."),
  cluster: z.string(),
  kind: z.enum(findingKinds),
  apart: z.enum(["audit", "static"]).nullable().describe("Its namespace is only audited, or it is a static pod."),
  workload: workloadRef,
  container: z.string().nullable(),
  allowlists: z.array(z.string()),
  message: z.string(),
  remedy: z.string(),
  raisedAt: z.iso.datetime(),
});
export type Finding = z.infer<typeof finding>;

/** What an image that is admitted by name ran as when it was first seen under this upload of its allowlist. */
const observedTag = z.object({
  allowlist: z.string(),
  image: z.string(),
  sha256: z.string(),
  digests: z.array(z.string()),
  /** The day on which it last ran. */
  day: z.int(),
});
export type ObservedTag = z.infer<typeof observedTag>;

export const clusterFindings = z.object({
  cluster: z.string(),
  /** Stands for all that they were worked out from. */
  stamp: z.string(),
  checkedAt: z.int(),
  findings: z.array(finding),
  /** What the findings cannot speak for. */
  gaps: z.array(z.string()),
  tags: z.array(observedTag),
  /** The runs of foreign programs that have had their finding. */
  seen: z.array(z.string()),
});
export type ClusterFindings = z.infer<typeof clusterFindings>;

/** A cluster is examined this often even if nothing about it has changed, since time alone can end a finding. */
export const driftResyncMs = 15 * unitMs.m;
