import type { Build } from "../../schemas/images/build.ts";
import { FunctionSet } from "../binaries/function-set.ts";

/** A build, with its functions if they are at hand. */
export interface Program {
  build: Build;
  functions?: FunctionSet;
}

/** A stored build, with its functions if all their parts have arrived. */
export async function programOf(build: Build, readPart: (id: string) => Promise<string | undefined>): Promise<Program> {
  const { functions: index } = build;
  return { build, functions: index && FunctionSet.ofParts(index, await Promise.all(index.parts.map(readPart))) };
}
