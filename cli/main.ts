import { CommanderError } from "commander";
import { printableLines } from "../rules/text/printable.ts";
import { codeOf, HallpassError, messageOf } from "../schemas/errors.ts";
import { exitStatus } from "./process/exit-status.ts";
import { createProgram } from "./program.ts";

function fail(error: unknown): never {
  if (error instanceof CommanderError) process.exit(error.exitCode === 0 ? exitStatus.success : exitStatus.trouble);
  const isExpected = error instanceof HallpassError || typeof codeOf(error) === "string";
  const advice = isExpected ? "" : "\nThis is a fault in Hallpass. HALLPASS_DEBUG=1 shows where.";
  console.error(process.env.HALLPASS_DEBUG ? error : `hallpass: ${printableLines(messageOf(error))}${advice}`);
  process.exit(exitStatus.trouble);
}

process.on("uncaughtException", fail);
// A reader that has seen enough, such as `head`, or a closed terminal, must not cut a command's clean-up short.
for (const stream of [process.stdout, process.stderr]) {
  stream.on("error", (error) => {
    if (codeOf(error) !== "EPIPE" && codeOf(error) !== "EIO") fail(error);
  });
}

createProgram().parseAsync().catch(fail);
