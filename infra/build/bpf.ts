import { existsSync, mkdirSync, readdirSync, renameSync, rmSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { HallpassError } from "../../schemas/errors.ts";
import { runToEnd } from "../processes/run.ts";
import { onPath } from "../programs/installers.ts";
import { packageRoot } from "../programs/package-root.ts";
import { findProgram, type InstallOptions, installedProgram, libraryPathOf } from "../programs/programs.ts";

const sources = join(packageRoot, "agents/node/tracing/bpf");

export function objectFileFor(architecture: string = process.arch): string {
  return join(packageRoot, "dist/bpf", `${architecture}.o`);
}

/** Compiles the eBPF programs for both architectures, unless they are up to date. Returns false if it has no clang for that. */
export async function compilePrograms(): Promise<boolean> {
  const changedAt = Math.max(...readdirSync(sources).map((name) => statSync(join(sources, name)).mtimeMs));
  const stale = ["x64", "arm64"].filter(
    (it) => !((statSync(objectFileFor(it), { throwIfNoEntry: false })?.mtimeMs ?? 0) > changedAt),
  );
  for (const architecture of stale) rmSync(objectFileFor(architecture), { force: true });
  // Apple's clang cannot make BPF.
  const clang = installedProgram("clang-14") ?? (process.platform === "linux" ? onPath("clang") : undefined);
  if (clang) await Promise.all(stale.map((architecture) => compile(clang, architecture)));
  return existsSync(objectFileFor("x64"));
}

async function compile(clang: string, architecture: string): Promise<void> {
  const [output, env] = [objectFileFor(architecture), { ...process.env, LD_LIBRARY_PATH: libraryPathOf(clang) }];
  const partial = `${output}.${process.pid}`;
  // Relocation needs the types that -g leaves. No path of this machine goes with them.
  const flags = [
    "-target",
    "bpfel",
    "-mcpu=v3",
    "-O2",
    "-g",
    "-fdebug-compilation-dir=.",
    "-nostdinc",
    "-Wall",
    `-DFOR_${architecture}`,
  ];
  mkdirSync(dirname(output), { recursive: true });
  const { status, stderr } = await runToEnd(clang, [...flags, "-c", "tracing.c", "-o", partial], { cwd: sources, env });
  if (status !== 0 || stderr) process.stderr.write(stderr);
  if (status !== 0)
    throw new HallpassError("invalid", "The eBPF programs do not compile. clang's own message is above.");
  renameSync(partial, output);
}

/** Gets what tracing needs, where a package manager can, and returns the environment in which an agent finds libbpf. */
export async function prepareTracing(search: InstallOptions): Promise<Record<string, string>> {
  if (existsSync(sources) && !(await compilePrograms())) await findProgram("clang-14", search).then(compilePrograms);
  return { LD_LIBRARY_PATH: dirname(await findProgram("libbpf.so.1", search)) };
}
