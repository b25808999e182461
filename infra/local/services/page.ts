import { freePort, loopback } from "../../processes/ports.ts";
import { hallpassLaunch, type Workspace } from "../workspace/workspace.ts";

/** Starts `hallpass ui` for a local stack, and returns its address. */
export async function startPage({ folder, processes, progress, signal }: Workspace): Promise<string> {
  const port = await freePort();
  const url = `http://${loopback}:${port}/`;
  processes.start("ui", hallpassLaunch("ui", "--dir", folder.root, "--port", String(port)));
  await processes.waitForLog("ui", url, signal);
  progress(`The fleet's page is at ${url}`);
  return url;
}
