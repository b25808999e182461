import * as z from "zod";
import { KiB } from "../limits.ts";
import { clusterSettings, fileRef, verifiedImage } from "./catalog.ts";
import { signedType } from "./envelope.ts";
import { workloadRef } from "./workload-summary.ts";

// What a command asks clusters about a change that has not been made, and what they answer. Neither is stored.

/** Both as JSON. Signed and encoded, a question is still within NATS's 1 MiB. */
export const maxQuestionBytes = 720 * KiB;
export const maxAnswerBytes = 64 * KiB;

/** Some allowlists, and each path at which the catalog would have them. */
const proposedFile = z.object({
  documents: z.array(z.object({ kind: z.string(), name: z.string(), body: z.unknown() })),
  places: z.array(fileRef.extend({ requires: z.array(z.string()), images: z.array(verifiedImage) })),
});
export type ProposedFile = z.infer<typeof proposedFile>;

const proposedSettings = clusterSettings.pick({
  cluster: true,
  sources: true,
  approvedPaths: true,
  alwaysInstall: true,
  bindings: true,
  waves: true,
});
export type ProposedSettings = z.infer<typeof proposedSettings>;

const question = z.object({
  /** It is random, so an answer that has it was made after the question, whatever any clock says. */
  id: z.uuid(),
  /** Of two that would be new to a cluster and share a name, the earlier is installed. */
  files: z.array(proposedFile),
  settings: proposedSettings.optional(),
  /** No name is known yet, so a question with any here is from a later release and is not answered. */
  requires: z.array(z.never()).optional(),
});
export type Question = z.infer<typeof question>;

/** What is admitted now, and would not be. */
const refusedWorkload = workloadRef.extend({
  /** Its namespace's. */
  mode: z.string(),
  allowlistNow: z.string(),
  /** The first few. None holds the value of a variable. */
  differences: z.array(z.string()),
});
export type RefusedWorkload = z.infer<typeof refusedWorkload>;

const leavingFile = fileRef.extend({ allowlists: z.array(z.string()) });
export type LeavingFile = z.infer<typeof leavingFile>;

const count = z.int().nonnegative();

/** Each list is cut to fit an answer, and each count is whole. */
const impact = z.object({
  /** Whether the change alters any file or setting of the cluster. If not, nothing else was worked out. */
  isAffected: z.boolean(),
  refusedCount: count,
  refused: z.array(refusedWorkload),
  /** The files with allowlists that would be uninstalled. */
  leavingCount: count,
  leaving: z.array(leavingFile),
  /** No name of an allowlist would stay, and no workload would have another in its place. */
  losesAll: z.boolean(),
});
export type Impact = z.infer<typeof impact>;

/** `problem` is why the cluster cannot tell. */
const finding = z.union([z.object({ problem: z.string() }), z.object({ impact })]);
export type Finding = z.infer<typeof finding>;

const answer = z.object({ cluster: z.string(), id: z.uuid(), finding });

/** A pipeline key signs it. Anyone who could ask could find a variable's value, by trying allowlists that pin it. */
export const questionType = signedType("preview-question", question);
/** The cluster's report key signs it. */
export const answerType = signedType("preview-answer", answer);
