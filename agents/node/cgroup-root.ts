import { existsSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { printable } from "../../rules/text/printable.ts";
import { HallpassError } from "../../schemas/errors.ts";

const mountPoint = "/sys/fs/cgroup";

/** The v2 hierarchy, which a hybrid host has beside its v1 controllers. */
export function unifiedMount(): string | undefined {
  return [mountPoint, join(mountPoint, "unified")].find((folder) => existsSync(join(folder, "cgroup.controllers")));
}

/** The folder of a cgroup that is given as a folder, or by its path as `/proc/PID/cgroup` has it. */
export function cgroupFolder(given: string): string {
  const below = unifiedMount();
  const found = [given, ...(below ? [join(below, given)] : [])].find(
    (folder) => given !== "" && existsSync(join(folder, "cgroup.procs")),
  );
  if (found) return realpathSync(found);
  throw new HallpassError("invalid", `${printable(given, 1024)} is not a cgroup. Give a folder below ${mountPoint}.`);
}
