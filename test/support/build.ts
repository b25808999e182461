import { execFileSync } from "node:child_process";

/** Tests run the built command, so it must not be older than the source. */
export function setup() {
  execFileSync(process.execPath, ["infra/local/build.js"], { stdio: "inherit" });
}
