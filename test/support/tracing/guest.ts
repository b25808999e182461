import { chmodSync, cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";
import { objectFileFor } from "../../../infra/build/bpf.ts";
import { runToEnd } from "../../../infra/processes/run.ts";
import { packageRoot } from "../../../infra/programs/package-root.ts";
import { installedProgram, type Program } from "../../../infra/programs/programs.ts";
import { outputOf } from "../command.ts";
import { packDisk } from "../node/disk.ts";
import { guestLaunch } from "../node/guest.ts";
import { addBusybox, addProgram } from "../root-folder.ts";
import { type Scratch, writeFile } from "../scratch.ts";

export const bareGuestNeeds: Program[] = ["qemu", "vmlinuz", "busybox", "clang-14", "libbpf.so.1", "go"];

const init = `#!/bin/sh
export PATH=/usr/bin:/bin
mkdir -p /proc /sys
mount -t devtmpfs devtmpfs /dev
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mount -t tracefs tracefs /sys/kernel/tracing
ip link set lo up
node /opt/main.mjs >/outcomes && cat /outcomes >/dev/ttyS1
reboot -f
`;

/** Plays scenes on Debian's kernel, in a guest with no network. `fill` is given the folder that becomes its root. */
export async function playInGuest(scratch: Scratch, scenes, fill: (root: string) => Promise<void>) {
  const [root, disk] = [scratch.path("root"), scratch.path("disk.ext4")];
  addBusybox(root);
  addProgram(root, process.execPath, "usr/bin/node");
  // One of the corpus's policies probes it.
  addProgram(root, "/bin/bash", "bin/bash");
  addProgram(root, installedProgram("libbpf.so.1"), "usr/lib/libbpf.so.1");
  cpSync(objectFileFor("x64"), join(root, "opt/tracing.o"));
  for (const name of ["koffi", "@koromix/koffi-linux-x64"])
    cpSync(join(packageRoot, "node_modules", name), join(root, "opt/node_modules", name), { recursive: true });
  await build({
    entryPoints: [join(import.meta.dirname, "guest-main.ts")],
    outfile: join(root, "opt/main.mjs"),
    bundle: true,
    platform: "node",
    format: "esm",
    external: ["koffi"],
    banner: { js: 'import { createRequire } from "node:module"; const require = createRequire(import.meta.url);' },
  });
  writeFile(join(root, "scenes.json"), JSON.stringify(scenes));
  writeFile(join(root, "dev/.keep"), "");
  chmodSync(writeFile(join(root, "init"), init), 0o755);
  await fill(root);
  await packDisk(root, disk);

  const output = scratch.path("outcomes");
  const { command, args, env } = guestLaunch("bare", disk, [["-serial", `file:${output}`]]);
  const printed = await outputOf(runToEnd(command, args, { env }));
  const json = readFileSync(output, "utf8").trim();
  if (!json) throw new Error(`The guest failed:\n${printed.slice(-8000)}`);
  return JSON.parse(json);
}
