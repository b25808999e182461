import * as z from "zod";
import { allowlistChange } from "../records/changes.ts";

/** What `hallpass diff -o json` prints. A later release may add fields, and changes none. */
export const diffOutput = z.array(
  allowlistChange.extend({ file: z.string().describe("Where the allowlist is, or was.") }),
);
export type DiffOutput = z.infer<typeof diffOutput>;
