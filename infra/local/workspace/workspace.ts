import type { Launch, Processes } from "../../processes/processes.ts";
import { commandFile } from "../../programs/package-root.ts";
import type { InstallOptions } from "../../programs/programs.ts";
import type { StateFolder } from "./state-folder.ts";

/** What each part of the local stack is started with. */
export interface Workspace extends InstallOptions {
  folder: StateFolder;
  processes: Processes;
  signal: AbortSignal;
}

/** The local cluster's name in the pipeline's configuration. */
export const localCluster = "local";

/** The top of a configuration file that the stack writes. */
export const generatedNotice = "# Written by hallpass up each time that it starts.\n";

/** How to start the built `hallpass` command. */
export function hallpassLaunch(...args: string[]): Launch {
  return { command: process.execPath, args: [commandFile, ...args] };
}
