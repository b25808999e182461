import { delimiter, dirname } from "node:path";
import { installedProgram } from "../../../infra/local/programs.ts";

// Makes `nats-server` the release that HALLPASS_TEST_NATS names, here and in child processes, where it can be had.
const program = installedProgram(process.env.HALLPASS_TEST_NATS ?? "nats-server-newest");
if (program && !process.env.PATH.startsWith(dirname(program)))
  process.env.PATH = dirname(program) + delimiter + process.env.PATH;
