import type * as z from "zod";
import { HallpassError } from "../../../schemas/errors.ts";

/** Both forges pass what was left out as an empty variable, so that counts as unset. */
export function readVariables<T>(schema: z.ZodType<T>, env: NodeJS.ProcessEnv): T {
  const set = Object.entries(env).flatMap(([name, value]) => (value?.trim() ? [[name, value.trim()]] : []));
  const { data, error } = schema.safeParse(Object.fromEntries(set));
  if (error)
    throw new HallpassError("usage", error.issues.map((it) => `${String(it.path[0])}: ${it.message}`).join("\n"));
  return data;
}
