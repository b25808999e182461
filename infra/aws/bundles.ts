import { chmodSync, cpSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type Deployment, deploymentFile } from "../../functions/hosts/aws/deployment.ts";
import { packageRoot } from "../programs/package-root.ts";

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
