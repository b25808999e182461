import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

/** The folder with `package.json`. This file is at another depth once it is bundled. */
export const packageRoot = findRoot(dirname(fileURLToPath(import.meta.url)));

/** The built `hallpass` command. */
export const commandFile = join(packageRoot, "dist", "hallpass.cjs");

function findRoot(folder: string): string {
  return existsSync(join(folder, "package.json")) || folder === dirname(folder) ? folder : findRoot(dirname(folder));
}
