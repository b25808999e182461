import { execFileSync, spawnSync } from "node:child_process";
import { chmodSync, cpSync, mkdirSync, symlinkSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { installedProgram } from "../../infra/programs/programs.ts";

// Root file systems for images and the test node, made from this machine's programs so that nothing is pulled.

/** Copies a program to `root`, with the libraries that it loads. */
export function addProgram(root: string, program: string, path = `usr/bin/${basename(program)}`) {
  const copy = (from: string, to: string) => {
    cpSync(from, join(root, to), { dereference: true });
    chmodSync(join(root, to), 0o755);
  };
  copy(program, path);
  // A conda program may look for its libraries where it was first unpacked.
  const env = { ...process.env, LD_LIBRARY_PATH: join(dirname(program), "..", "lib") };
  // It fails for a static program, which needs none.
  const { stdout } = spawnSync("ldd", [program], { env, encoding: "utf8" });
  for (const [, name, file] of stdout.matchAll(/^\s*(?:(\S+) => )?(\/\S+)/gm))
    copy(file, !name || name.startsWith("/") ? (name ?? file) : `usr/lib/${name}`);
}

/** A shell and the usual commands, in /bin. */
export function addBusybox(root: string) {
  const busybox = installedProgram("busybox");
  mkdirSync(join(root, "bin"), { recursive: true });
  addProgram(root, busybox, "bin/busybox");
  for (const name of execFileSync(busybox, ["--list"], { encoding: "utf8" }).trim().split("\n"))
    if (name !== "busybox") symlinkSync("busybox", join(root, "bin", name));
}
