import { randomUUID } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, rmdirSync } from "node:fs";
import { join } from "node:path";
import { unifiedMount } from "../../agents/node/cgroup-root.ts";
import { HallpassError, messageOf } from "../../schemas/errors.ts";
import type { Launch } from "./processes.ts";

/** A cgroup of our own, below the one that this process is in, laid out as a kubelet would. */
export class OwnCgroup {
  readonly root: string;

  /** Throws `unavailable` where the machine does not allow it. */
  constructor() {
    try {
      const [mount, own] = [unifiedMount(), /^0::(.*)$/m.exec(readFileSync("/proc/self/cgroup", "utf8"))?.[1]];
      if (!mount || own === undefined) throw new Error("there is no cgroup v2");
      this.root = join(mount, own, `hallpass-${randomUUID().slice(0, 8)}`);
      mkdirSync(this.root);
    } catch (cause) {
      const remedy =
        "It needs Linux, and root or a cgroup of your own: systemd-run --user --scope -p Delegate=yes COMMAND";
      throw new HallpassError("unavailable", `No cgroup could be made (${messageOf(cause)}). ${remedy}`, { cause });
    }
  }

  /** The same program, which first moves itself to a cgroup at this path below the root. */
  enter(path: string, launch: Launch): Launch {
    const folder = join(this.root, path);
    mkdirSync(folder, { recursive: true });
    return {
      ...launch,
      command: "/bin/sh",
      args: ["-c", 'echo $$ > "$0/cgroup.procs" && exec "$@"', folder, launch.command, ...launch.args],
    };
  }

  /** Its processes must have ended. */
  remove(folder = this.root): void {
    for (const child of readdirSync(folder, { withFileTypes: true }))
      if (child.isDirectory()) this.remove(join(folder, child.name));
    rmdirSync(folder);
  }
}

export function containerCgroup(pod: string, container: string): string {
  return `kubepods/besteffort/pod${pod}/${container}`;
}
