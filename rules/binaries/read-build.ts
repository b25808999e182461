import { type Build, maxBuildBytes } from "../../schemas/images/build.ts";
import { KiB } from "../../schemas/limits.ts";
import { inBatches, jsonBytes } from "../collections/lists.ts";
import type { ByteSource } from "./bytes.ts";
import { Elf } from "./elf.ts";
import { goSection, readGo } from "./go.ts";
import { readRust, rustSection } from "./rust.ts";

/**
 * What an executable says that it was built from. Nothing, if it is not ELF, or is neither Go nor cargo-auditable Rust.
 * Throws `invalid` where that is damaged.
 */
export async function readBuild(file: ByteSource): Promise<Build | undefined> {
  const elf = await Elf.open(file);
  if (!elf) return undefined;
  const sections = await elf.sections([goSection, rustSection]);
  const [go, rust] = [sections.get(goSection), sections.get(rustSection)];
  // UPX signs its work just after the table of segments.
  if (!go && !rust && elf.head.includes("UPX!"))
    return { kind: "packed", dependencies: [], incomplete: true, settings: {} };
  const build = rust && !go ? await readRust(elf, rust) : await readGo(elf, go);
  // A Go program may have Rust linked into it.
  return build && cutToFit(rust && build.kind === "go" ? { ...build, incomplete: true } : build);
}

/** The index of its functions is added later. */
const indexBytes = 3 * KiB;

function cutToFit(build: Build): Build {
  const room = maxBuildBytes - indexBytes - jsonBytes({ ...build, dependencies: [], incomplete: true });
  const [dependencies = []] = inBatches(build.dependencies, jsonBytes, room);
  return dependencies.length < build.dependencies.length ? { ...build, dependencies, incomplete: true } : build;
}
