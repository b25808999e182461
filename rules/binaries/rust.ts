import { inflateSync } from "node:zlib";
import * as z from "zod";
import type { Build } from "../../schemas/images/build.ts";
import { formatBytes, MiB } from "../../schemas/limits.ts";
import { mayHaveMoreValues } from "../text/json-size.ts";
import { corruptBuildInfo } from "./bytes.ts";
import type { Elf, Extent } from "./elf.ts";

/** cargo-auditable's. */
export const rustSection = ".dep-v0";

const maxInflatedBytes = 8 * MiB;
const maxSectionBytes = 1 * MiB;
const maxValues = 200_000;

/** By ELF's number for the machine, and the bits in a word. */
const architectures = new Map([
  ["3/32", "x86"],
  ["8/32", "mips"],
  ["8/64", "mips64"],
  ["20/32", "powerpc"],
  ["21/64", "powerpc64"],
  ["22/64", "s390x"],
  ["40/32", "arm"],
  ["62/64", "x86_64"],
  ["183/64", "aarch64"],
  ["243/32", "riscv32"],
  ["243/64", "riscv64"],
  ["258/64", "loongarch64"],
]);

const crate = z.object({
  name: z.string().regex(/^[\w-]{1,200}$/),
  version: z.string().regex(/^[\w.+-]{1,200}$/),
  kind: z.string().optional(),
  source: z.string().default("crates.io"),
  root: z.boolean().optional(),
});

export async function readRust(elf: Elf, section: Extent): Promise<Build> {
  const crates = cratesIn(await elf.read(section, maxSectionBytes));
  const moduleOf = ({ name, version, source }: z.infer<typeof crate>) => ({
    path: name,
    version,
    ...(source !== "crates.io" && { unpublished: true }),
  });
  const root = crates.find((it) => it.root);
  // What only built the program is not in it.
  const dependencies = crates.filter((it) => it !== root && it.kind !== "build").map(moduleOf);
  return { kind: "rust", ...(root && { module: moduleOf(root) }), dependencies, settings: targetOf(elf) };
}

/** As Rust names them. ELF marks FreeBSD's programs, and leaves Linux's unmarked. */
function targetOf({ head, numbers }: Elf): Build["settings"] {
  const arch = architectures.get(`${numbers.int(head, 18, 2)}/${8 * numbers.wordBytes}`);
  return { target_os: head[7] === 9 ? "freebsd" : "linux", ...(arch && { target_arch: arch }) };
}

/** It stops at the first faulty crate, since a list of a million faults would take far more memory than the file. */
function cratesIn(compressed: Buffer): z.infer<typeof crate>[] {
  try {
    const text = inflateSync(compressed, { maxOutputLength: maxInflatedBytes }).toString();
    if (mayHaveMoreValues(text, maxValues)) throw new Error("it has too many values");
    return z
      .object({ packages: z.array(z.unknown()) })
      .parse(JSON.parse(text))
      .packages.map((it) => crate.parse(it));
  } catch (cause) {
    throw corruptBuildInfo(
      `${rustSection} is not a list of crates of at most ${formatBytes(maxInflatedBytes)} and ${maxValues} values`,
      cause,
    );
  }
}
