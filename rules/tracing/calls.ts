import { arm32, arm64, firstShared, i386, shared, x64 } from "./call-numbers.ts";

export type Abi = "x64" | "i386" | "arm64" | "arm32";

/** Policies may use the name of the kernel's function, where that differs from the call's. */
const aliases = new Map(
  Object.entries({
    newstat: "stat",
    newlstat: "lstat",
    newfstat: "fstat",
    newuname: "uname",
    umount: "umount2",
    sendfile64: "sendfile",
  }),
);

/** 32-bit ABIs have these beside the older calls of the same meaning. */
const twins = new Map(
  Object.entries({ mmap: "mmap2", lseek: "_llseek", newfstatat: "fstatat64", select: "_newselect" }),
);

/** When one of these succeeds, its arguments are gone. */
export const callsWithoutReturn = ["execve", "execveat", "exit", "exit_group", "rt_sigreturn"];

const tables = new Map<Abi, string[]>();

/** By number. */
export function callsOf(abi: Abi): string[] {
  const names = (text: string) => text.trim().split(/\s+/);
  const known = tables.get(abi);
  if (known) return known;
  const own = names({ x64, i386, arm64, arm32 }[abi]);
  const table = [...own, ...Array<string>(firstShared - own.length).fill("-"), ...names(shared)];
  tables.set(abi, table);
  return table;
}

/** The plain name of a call that some ABI has, from `open`, `sys_open` or `__x64_sys_open`. */
export function callNamed(written: string): string | undefined {
  const bare = written.replace(/^(__(x64|arm64)_)?sys_/, "");
  const name = aliases.get(bare) ?? bare;
  return name !== "-" && (["x64", "i386", "arm64", "arm32"] as const).some((abi) => callsOf(abi).includes(name))
    ? name
    : undefined;
}

export function numbersOfCall(name: string, abi: Abi): number[] {
  const is32Bit = abi === "i386" || abi === "arm32";
  const others = [`${name}32`, `${name}64`, `${name}_time64`, twins.get(name)].filter(
    (it) => it && !callsOf("x64").includes(it),
  );
  const names = is32Bit ? [name, ...others] : [name];
  return callsOf(abi).flatMap((it, number) => (names.includes(it) ? number : []));
}
