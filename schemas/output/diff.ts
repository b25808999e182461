import * as z from "zod";

/** From the least grave to the gravest. */
export const changes = ["none", "narrower", "new-version", "wider"] as const;
export type Change = (typeof changes)[number];

/** How one allowlist differs from its version before. A later release may add fields, and changes none. */
export const allowlistChange = z.object({
  name: z.string(),
  change: z.enum(changes),
  reasons: z.array(z.string()).describe("The gravest first. A command or a script follows its reason's first line."),
});
export type AllowlistChange = z.infer<typeof allowlistChange>;

/** What `hallpass diff -o json` prints. */
export const diffOutput = z.array(
  allowlistChange.extend({ file: z.string().describe("Where the allowlist is, or was.") }),
);
export type DiffOutput = z.infer<typeof diffOutput>;
