import { commandFile } from "../../infra/local/package-root.ts";
import { type RunOptions, runToEnd } from "../../infra/local/run.ts";

/** Runs the built command. */
export async function hallpass(args: string[], options?: RunOptions) {
  const result = await runToEnd(process.execPath, [commandFile, ...args], options);
  return { ...result, json: () => JSON.parse(result.stdout) };
}

/** The output of a command that must succeed. */
export async function outputOf(running: ReturnType<typeof runToEnd>) {
  const { status, stdout, stderr } = await running;
  if (status !== 0) throw new Error(`Status ${status}: ${stderr}${stdout}`);
  return stdout;
}
