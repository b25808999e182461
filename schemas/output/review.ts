import * as z from "zod";
import { fileRef } from "../records/catalog.ts";
import { workloadRef } from "../records/workload-summary.ts";

// What `hallpass review -o json` prints. A later release may add fields, and changes none.

const time = z.iso.datetime();

const grantReview = z.object({
  kind: z.enum(["privileged", "capability", "mount"]),
  name: z.string().describe("A capability, or a mount's path in the container."),
  granted: z.string().describe("yes, by privileged, read or read and write."),
  use: z
    .enum(["used", "read", "probed", "unused", "unknown"])
    .describe("read: a writable mount that was only read. probed: the kernel only asked quietly."),
  count: z.int().describe("Checks that passed, or lookups and writes."),
  note: z.string().nullable(),
});
export type GrantReview = z.infer<typeof grantReview>;

const entryReview = z.object({
  list: z.enum(["initContainers", "containers"]),
  position: z.int(),
  container: z.string(),
  grants: z.array(grantReview),
  doubts: z.array(z.string()).describe("Why something is unknown."),
});
export type EntryReview = z.infer<typeof entryReview>;

const user = workloadRef.extend({
  cluster: z.string(),
  pods: z.int(),
  lastRanAt: time.nullable().describe("Null while it runs."),
});

const allowlistReview = fileRef.extend({
  name: z.string(),
  state: z.enum(["in use", "unused", "unknown"]).describe("Whether any pod has had it in the last 30 days."),
  workloads: z.array(user),
  watched: z.object({ from: time, until: time, longestSeconds: z.int(), nodes: z.int() }).nullable(),
  entries: z.array(entryReview),
  unmeasured: z.array(z.string()).describe("What else it grants, whose use is not counted."),
  unpinned: z.array(z.string()).describe("Images that it admits by name."),
});
export type AllowlistReview = z.infer<typeof allowlistReview>;

const patch = workloadRef.extend({
  clusters: z.array(z.string()),
  patch: z.unknown().describe("A strategic merge patch."),
});
export type WorkloadPatch = z.infer<typeof patch>;

const proposal = z.object({ changes: z.array(z.string()), allowlist: z.unknown(), patches: z.array(patch) });
export type Proposal = z.infer<typeof proposal>;

export const fleetReview = z.object({
  allowlists: z.array(allowlistReview.extend({ proposal: proposal.optional() })),
  uncounted: z.array(z.string()).describe("Clusters with no current census, any of which may be using an allowlist."),
  limits: z.array(z.string()).describe("What no count can show."),
});
export type FleetReview = z.infer<typeof fleetReview>;
