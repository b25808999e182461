import { codeOf, HallpassError } from "../../schemas/errors.ts";
import { type RunOptions, runToEnd } from "../processes/run.ts";
import { commandFile } from "../programs/package-root.ts";
import { refuseOutsideLinks } from "./links.ts";
import type { Settings } from "./settings.ts";

/** Runs `diff` or `check`, and throws unless it reached a verdict. */
export async function hallpass(args: string[], options: RunOptions = {}) {
  const { status, stdout, stderr } = await runToEnd(process.execPath, [commandFile, ...args], options);
  // Node exits 1 too, if it cannot load the command.
  if ((status === 0 || status === 1) && stdout) return { isNegative: status === 1, stdout, stderr };
  throw failure(`hallpass ${args[0]}`, status, stderr);
}

export async function renderChart(
  chart: string,
  { release, namespace, values, dependencies }: Settings,
): Promise<string> {
  for (const path of [chart, ...values]) refuseOutsideLinks(path);
  if (dependencies) await helm("dependency", "build", chart);
  const options = [`--namespace=${namespace ?? "default"}`, ...values.map((file) => `--values=${file}`)];
  // A chart's schema can refer to any address or file, and Helm would read it.
  return helm("template", "--skip-schema-validation", ...options, "--", release ?? "release-name", chart);
}

async function helm(...args: string[]): Promise<string> {
  const { status, stdout, stderr } = await runToEnd("helm", args).catch((error) => {
    throw codeOf(error) === "ENOENT"
      ? new HallpassError("unavailable", "helm is not on PATH. Install it first.")
      : error;
  });
  if (status !== 0) throw failure(`helm ${args[0]}`, status, stderr);
  return stdout;
}

function failure(command: string, status: number | null, stderr: string): HallpassError {
  return new HallpassError("invalid", `${command} ${status === null ? "was killed" : `exited ${status}`}.\n${stderr}`);
}
