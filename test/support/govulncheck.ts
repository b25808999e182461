import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { runToEnd } from "../../infra/processes/run.ts";
import { installedProgram, toolsFolder } from "../../infra/programs/programs.ts";
import { outputOf } from "./command.ts";
import { writeFile } from "./scratch.ts";

/** Always with a database in a folder, and with Go's telemetry off, so that it stays off the network. */
export function govulncheck(database: string, ...args: string[]) {
  const home = join(toolsFolder(), "go-home");
  writeFile(join(home, "go/telemetry/mode"), "off");
  const env = { HOME: home, XDG_CONFIG_HOME: home };
  return outputOf(runToEnd(installedProgram("govulncheck"), ["-db", pathToFileURL(database).href, ...args], { env }));
}

/** A program's modules and, unless it is stripped, the functions that an advisory could name. */
export async function extractedBy(database: string, program: string) {
  const { modules = [], pkgSymbols = [] } = JSON.parse(
    (await govulncheck(database, "-mode=extract", program)).split("\n")[1],
  );
  return { modules, symbols: pkgSymbols.filter(isPlainSymbol) };
}

export function isPlainSymbol({ pkg, name }) {
  return (
    /^[^(]+$/.test(pkg ?? "") &&
    pkg !== "main" &&
    /^\w+(\.\w+)?$/.test(name) &&
    !/(^|\.)(func|deferwrap|gowrap)?\d+$/.test(name)
  );
}

/** The advisories for which its JSON has a finding down to a function. */
export function affectedIn(output: string): string[] {
  const messages = output.split(/^(?=\{$)/m).map((it) => JSON.parse(it));
  return [...new Set(messages.flatMap(({ finding }) => (finding?.trace[0].function ? finding.osv : [])))].sort();
}
