import type { Build, BuildModule } from "../../schemas/images/build.ts";
import { stampedVersion } from "./go-stamp.ts";

/** Flags and the like can hold secrets and local paths. */
const harmless =
  /^(GOOS|GOARCH|GO386|GOAMD64|GOARM|GOARM64|CGO_ENABLED|vcs|vcs\.revision|vcs\.time|vcs\.modified)=([\w.:,+-]{1,100})$/;

/** An import path. One that starts otherwise is a folder on the machine that built it. */
const importPath = /^[A-Za-z0-9][\w.~+/-]{0,499}$/;

/** Reads the lines that `go version -m` prints. */
export function readGoModules(text: string): Omit<Build, "kind" | "goVersion"> {
  const build: Omit<Build, "kind"> = { dependencies: [], settings: {} };
  let last: BuildModule | undefined;
  let linkerFlags = "";
  for (const line of text.split("\n")) {
    const [word, path = "", version = ""] = line.split("\t", 3);
    const [, key, value] = word === "build" ? (harmless.exec(path) ?? []) : [];
    if (key && value) build.settings[key] = value;
    else if (word === "build" && path.startsWith("-ldflags=")) linkerFlags = path.slice("-ldflags=".length);
    else if (word === "path" && importPath.test(path)) build.program = path;
    else if (word === "=>" && last) replace(last, path, version);
    else if (word === "mod" || word === "dep") {
      last = importPath.test(path) ? { path, version: versionOf(version) } : undefined;
      if (!last) build.incomplete = true;
      else if (word === "mod") build.module = last;
      else build.dependencies.push(last);
    }
  }
  const version = build.module && stampedVersion(linkerFlags, build.module, build.dependencies);
  if (build.module && version) build.module = { ...build.module, version, stamped: true };
  // One that was built outside module mode names no module, and one that was built from a list of files may not name its own.
  if (!build.module && !build.dependencies.some(({ version }) => version === "(devel)")) build.incomplete = true;
  return build;
}

function versionOf(text: string): string | null {
  return /^[\w.()+-]{1,200}$/.test(text) ? text : null;
}

/** Only a local folder has no version. */
function replace(module: BuildModule, path: string, version: string): void {
  const isLocal = !version.startsWith("v") || !importPath.test(path);
  if (!isLocal && path !== module.path) Object.assign(module, { replaces: module.path, path });
  module.version = isLocal ? null : versionOf(version);
}
