import * as z from "zod";

/** Something wrong or doubtful in a file: where it is, what it is, and what to do about it. */
export const problem = z.object({
  line: z.int().optional(),
  field: z.string().optional(),
  message: z.string(),
  remedy: z.string(),
});
export type Problem = z.infer<typeof problem>;

export type FieldPath = readonly PropertyKey[];

/** A problem as a rule sees it: in a value, before it is traced back to a line. */
export interface FieldError {
  path: FieldPath;
  message: string;
  remedy: string;
}

/** A field error that has yet to be given its place. */
export type FieldErrorDetail = Omit<FieldError, "path">;
