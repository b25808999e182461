import { chmodSync, cpSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type Deployment, deploymentFile } from "../../functions/hosts/aws/deployment.ts";
import type { Use } from "../../functions/runtime/function.ts";
import { packageRoot } from "../programs/package-root.ts";
import { type Packed, secretsFor } from "./packing.ts";

/** Lends a folder that has one of the package's bundles and its deployment. CDK copies an asset as it is declared. */
export function withBundle<T>(bundle: "lambda" | "dispatcher", deployment: Deployment, use: (folder: string) => T): T {
  const folder = mkdtempSync(join(tmpdir(), "hallpass-bundle-"));
  try {
    cpSync(join(packageRoot, "dist", "aws", bundle), folder, { recursive: true });
    writeFileSync(join(folder, deploymentFile), JSON.stringify(deployment));
    chmodSync(folder, 0o755);
    return use(folder);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

export function deploymentOf(packed: Packed, uses: readonly Use[], fn?: string): Deployment {
  return { version: 1, config: packed.config, files: packed.files, secrets: secretsFor(uses, packed), function: fn };
}
