import * as z from "zod";
import { unitMs } from "../time.ts";

// How nodes stand with their policies.

export const mechanisms = ["syscalls", "fentry", "lsm", "kprobes", "tracepoints", "uprobes"] as const;
export type Mechanism = (typeof mechanisms)[number];

export const maxProblemsOnNode = 100;

/** A gateway repeats its nodes' standing this often, and is forgotten once it has missed three. */
export const tracingRepeatMs = unitMs.m;

const count = z.int().nonnegative();

export const nodeTracing = z.strictObject({
  mechanisms: z
    .array(z.enum(mechanisms))
    .max(mechanisms.length)
    .describe("The ways of hooking that the kernel allows."),
  policies: count.describe("How many it serves, in whole or in part."),
  problems: z
    .array(z.strictObject({ policy: z.string().max(400).nullable(), message: z.string().max(600) }))
    .max(maxProblemsOnNode)
    .describe("What it cannot do, and why. With no policy, it is about them all."),
  enforcedUnseen: count.describe(
    "Sigkills and Overrides that made no event, for want of a gateway or because a pod opted out.",
  ),
});
export type NodeTracing = z.infer<typeof nodeTracing>;

/** Nodes that say the same. */
export const tracingGroup = z.object({
  ...nodeTracing.shape,
  nodeCount: count,
  nodes: z.array(z.string()).describe("The first few."),
});
export type TracingGroup = z.infer<typeof tracingGroup>;

export const maxGateways = 16;

/** Each replica of the gateway knows only the nodes that ask it. */
export const tracingReport = z.object({
  cluster: z.string(),
  gateway: z.string().max(64),
  madeAt: z.int(),
  groups: z.array(tracingGroup),
});

export const clusterTracing = z.object({
  cluster: z.string(),
  reports: z.array(tracingReport.extend({ heardAt: z.int() })),
});
export type ClusterTracing = z.infer<typeof clusterTracing>;
