import { join } from "node:path";
import { outputOf } from "../command.ts";
import { go } from "../go.ts";

/** Builds actor/main.go in `dir`, and returns the program. */
export async function buildActor(dir: string) {
  await outputOf(go(["build", "-o", join(dir, "actor")], join(import.meta.dirname, "actor")));
  return join(dir, "actor");
}

/** A `sockaddr` and its length, as an actor takes them. */
export function address(host: string, port: number) {
  const hex = (number, digits) => number.toString(16).padStart(digits, "0");
  if (host.includes("."))
    return `#0200${hex(port, 4)}${host
      .split(".")
      .map((it) => hex(Number(it), 2))
      .join("")}${"0".repeat(16)} 16`;
  return `#0a00${hex(port, 4)}00000000${host.padStart(32, "0")}00000000 28`;
}
