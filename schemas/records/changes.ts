import * as z from "zod";

/** From the least grave to the gravest. */
export const changes = ["none", "narrower", "new-version", "wider"] as const;
export type Change = (typeof changes)[number];

/** How one allowlist differs from its version before. */
export const allowlistChange = z.object({
  name: z.string(),
  change: z.enum(changes),
  reasons: z.array(z.string()).describe("The gravest first. A command or a script follows its reason's first line."),
});
export type AllowlistChange = z.infer<typeof allowlistChange>;

/** How a version of a file does. */
export const fileChange = z.object({
  change: z.enum(changes).describe("The gravest of changes."),
  changes: z.array(allowlistChange).describe("For each allowlist of this version or the one before."),
});
