import { compilePrograms } from "../../infra/local/bpf.ts";
import { findProgram, programNames } from "../../infra/local/programs.ts";
import { messageOf } from "../../schemas/errors.ts";

const forBenchmarks = ["syft", "wrk", "bpftrace"];

/** Installs what the live tests need, once, before they start side by side. */
export async function setup() {
  for (const name of programNames.filter((name) => !forBenchmarks.includes(name))) {
    await findProgram(name, { progress: console.error }).catch((error) => console.error(messageOf(error)));
  }
  await compilePrograms();
}
