import type { Build, BuildModule } from "../../schemas/images/build.ts";
import type { Affected } from "../../schemas/images/osv.ts";
import type { Program } from "../binaries/function-set.ts";
import { holds, mayHoldClosure } from "../binaries/go-symbols.ts";
import { isInModule } from "../binaries/versions.ts";

/** How much of what an advisory names was found in a program. */
export interface Reach {
  matchedBy: "function" | "package" | "module";
  /** The functions or packages that were found. */
  found: string[];
  /** Why it is no finer than that. */
  reason?: string;
  isUncertain?: boolean;
}

/** Nothing, if the program cannot hold the faulty code. */
export function reachOf(
  { ecosystem_specific: specific }: Affected,
  module: BuildModule,
  program: Program,
): Reach | undefined {
  // An old Go program does not say what it was built for, but it is ELF.
  const { GOOS = "linux", GOARCH, target_os: system = "linux", target_arch: processor } = program.build.settings;
  if (!takes(specific?.affects?.os, system) || !takes(specific?.affects?.arch, processor)) return undefined;
  const all = specific?.imports ?? [];
  const imports = all.filter(({ goos, goarch }) => takes(goos, GOOS) && takes(goarch, GOARCH));
  if (all.length > 0 && imports.length === 0) return undefined;
  const byModule: Reach = { matchedBy: "module", found: [] };
  if (imports.length === 0 || imports.some(({ path }) => !path)) return byModule;
  const { build, functions } = program;
  if (!functions) {
    return build.functions
      ? { ...byModule, reason: "its functions have not been received yet", isUncertain: true }
      : { ...byModule, reason: "matched by module, since its functions are unknown" };
  }

  const named = imports.flatMap(({ path, symbols }) =>
    (symbols?.length && !symbols.includes("*") ? symbols : [""]).map((symbol) => ({
      name: symbol ? `${path}.${symbol}` : `${path}`,
      symbol,
      paths: linkedNamesOf(`${path}`, module, build),
    })),
  );
  const found = named.filter(({ paths, symbol }) => paths.some((path) => holds(functions, path, symbol)));
  if (found.length > 0)
    return {
      matchedBy: found.some(({ symbol }) => symbol) ? "function" : "package",
      found: found.map(({ name }) => name),
    };
  const guess = named.find(({ paths, symbol }) => paths.some((path) => mayHoldClosure(functions, path, symbol)));
  return (
    guess && {
      matchedBy: "package",
      found: [],
      reason: `it has a closure that may be from ${guess.name}`,
      isUncertain: true,
    }
  );
}

function takes(list: string[] | null | undefined, ours: string | undefined): boolean {
  return !list?.length || !ours || list.includes(ours);
}

/** The paths under which the linker may have put a package of this module. */
function linkedNamesOf(
  path: string,
  { path: modulePath, replaces, version }: BuildModule,
  { program }: Build,
): string[] {
  // A fork's code keeps the path by which it was imported.
  if (replaces && isInModule(path, modulePath)) return [replaces + path.slice(modulePath.length)];
  if (path === program) return ["main"];
  // One that was built from a list of files does not say which of its module's packages it is.
  return program === "command-line-arguments" && version === "(devel)" ? [path, "main"] : [path];
}
