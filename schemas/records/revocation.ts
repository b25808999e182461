import * as z from "zod";
import { objectName } from "../names.ts";
import { generation } from "./catalog.ts";

export const imageDigest = /^sha256:[0-9a-f]{64}$/;

/** A repository's full name and a tag, as in `docker.io/library/nginx:latest`. It has a slash, which no digest has. */
export const imageTag = /^(?=.{1,400}$)[\w.:[\]-]+\/[\w./-]+:\w[\w.-]{0,127}$/;

/** The most tags that the pipeline adds to one revocation, and that each cluster adds to those. */
export const maxLearnedTags = 100;
/** The most that one revocation's record holds. The rest of the room is for those that an operator types. */
export const maxTags = 2 * maxLearnedTags;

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
  /** For an image, its other names: its index's manifests, the indexes that hold it, and the tags that lead to any. */
  related: z.array(z.string()).default([]),
  /** The `at` of the last lifting before it, for a cluster that did not hear that one. */
  lastLiftedAt: z.int().optional(),
});

export type Revocation = z.infer<typeof revocation>;
