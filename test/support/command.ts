import { type RunOptions, runToEnd } from "../../infra/processes/run.ts";
import { commandFile } from "../../infra/programs/package-root.ts";

/** Runs the built command. */
export async function hallpass(args: string[], options?: RunOptions) {
  if (process.env.VITEST && !process.env.HALLPASS_TEST_RUN)
    throw new Error("Quick tests have no build of the command. Name this file *.live.test.ts.");
  const result = await runToEnd(process.execPath, [commandFile, ...args], options);
  function json() {
    if (!result.stdout) throw new Error(`No output, and status ${result.status}: ${result.stderr}`);
    return JSON.parse(result.stdout);
  }
  return { ...result, json };
}

/** The output of a command that must succeed. */
export async function outputOf(running: ReturnType<typeof runToEnd>) {
  const { status, stdout, stderr } = await running;
  if (status !== 0) throw new Error(`Status ${status}: ${stderr}${stdout}`);
  return stdout;
}
