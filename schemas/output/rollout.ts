import * as z from "zod";
import { fileRef } from "../records/catalog.ts";
import { holdCause, workloadSample } from "../records/holds.ts";

// Parts of what `status`, `rollout` and `holds` print as JSON.

const clusterReason = z.object({ cluster: z.string(), why: z.string() });

export const rolloutStatus = z.object({
  state: z
    .enum(["progressing", "baking", "paused", "halted", "undone"])
    .describe("A paused one waits for a person to promote it."),
  sha256: z.string().nullable().describe("Of the version that is rolling out, or that was undone."),
  wave: z.int().nullable().describe("The last that it has reached, from 1."),
  waves: z.array(z.object({ groups: z.array(z.string()), clusters: z.int(), updated: z.int() })),
  by: z.string().nullable().describe("Who halted it, or undid it."),
  reason: z.string().nullable(),
  bakeEndsAt: z.iso.datetime().nullable(),
  waitingFor: z.array(clusterReason).describe("The clusters that keep it from moving on."),
  objections: z.array(clusterReason),
});
export type RolloutStatus = z.infer<typeof rolloutStatus>;

export const holdStatus = fileRef.extend({
  cluster: z.string(),
  sha256: z.string().nullable().describe("Of the version that is held."),
  cause: holdCause,
  until: z.iso.datetime(),
  allowlists: z.array(z.string()),
  workloads: workloadSample.nullable().describe("Null if the cluster cannot tell."),
  silent: z.boolean().describe("If so, this is only the last that was heard."),
});
export type HoldStatus = z.infer<typeof holdStatus>;
