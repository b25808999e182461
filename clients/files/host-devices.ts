import { existsSync, readFileSync, statSync } from "node:fs";

/** This machine, as CDI edits ask about it. */
export const thisHost = {
  nodeAt(path: string) {
    const found = existsSync(path) ? statSync(path, { bigint: true }) : undefined;
    const type = found?.isCharacterDevice()
      ? ("c" as const)
      : found?.isBlockDevice()
        ? ("b" as const)
        : found?.isFIFO() && ("p" as const);
    if (!found || !type) return undefined;
    // Linux keeps each number in two pieces.
    const [major, minor] = [
      ((found.rdev >> 8n) & 0xfffn) | ((found.rdev >> 32n) & ~0xfffn),
      (found.rdev & 0xffn) | ((found.rdev >> 12n) & 0xffffff00n),
    ];
    return { type, major: Number(major), minor: Number(minor), fileMode: Number(found.mode & 0o777n) };
  },

  has: (path: string) => existsSync(path),

  hasDriver(type: "b" | "c", major: number): boolean {
    if (!existsSync("/proc/devices")) return true;
    const [characters = "", blocks = ""] = readFileSync("/proc/devices", "utf8").split("Block devices:");
    return (type === "c" ? characters : blocks).split("\n").some((line) => Number.parseInt(line, 10) === major);
  },
};
