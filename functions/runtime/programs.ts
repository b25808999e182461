import { FunctionSet, type Program } from "../../rules/binaries/function-set.ts";
import type { Build } from "../../schemas/images/build.ts";
import { records } from "../../schemas/nats/records.ts";
import type { ReadState } from "./records.ts";

/** A stored build, with its functions if all their parts have arrived. */
export async function storedProgram(build: Build, read: ReadState): Promise<Program> {
  if (!build.functions) return { build };
  const readPart = async (hash: string) => (await read(records.functions, { hash }))?.part;
  const parts = await Promise.all(build.functions.parts.map(readPart));
  return { build, functions: FunctionSet.ofParts(build.functions, parts) };
}
