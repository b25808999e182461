import { readFileSync } from "node:fs";
import { freePort, loopback } from "../../processes/ports.ts";
import { commandFile } from "../../programs/package-root.ts";
import type { Workspace } from "../workspace/workspace.ts";

/** Starts `hallpass ui` for a local stack, and returns its address. */
export async function startPage({ folder, processes, progress, signal }: Workspace): Promise<string> {
  const port = await freePort();
  const url = `http://${loopback}:${port}/`;
  processes.start("ui", {
    command: process.execPath,
    args: [commandFile, "ui", "--dir", folder.root, "--port", String(port)],
  });
  await processes.waitUntil("ui", async () => readFileSync(processes.logOf("ui"), "utf8").includes(url), signal);
  progress(`The fleet's page is at ${url}`);
  return url;
}
