import { readFile } from "node:fs/promises";
import type { GitSettings } from "../../schemas/config/git.ts";
import { codeOf, HallpassError } from "../../schemas/errors.ts";

/** It is read at each use, so a rotation needs no restart. No error gives the path, which may be the secret itself. */
export async function readSecret(settings: GitSettings, field: "credentials" | "webhookSecretFile"): Promise<string> {
  const text = await readFile(settings[field] ?? "", "utf8").catch((error: unknown) => {
    throw new HallpassError(
      "unavailable",
      `the file in git.${field} cannot be read (${codeOf(error)}). Check its path.`,
    );
  });
  if (text.trim() === "") throw new HallpassError("unavailable", `the file in git.${field} is empty. Fill it in.`);
  return text.trim();
}
