import { delimiter, dirname } from "node:path";
import { afterAll } from "vitest";
import { installedProgram } from "../../../infra/programs/programs.ts";

// This runs before each file. A worker goes on to other files, which must not inherit this one's environment.
const before = { ...process.env };
afterAll(() => {
  for (const name of Object.keys(process.env)) if (!(name in before)) delete process.env[name];
  Object.assign(process.env, before);
});

// `nats-server` is the release that HALLPASS_TEST_NATS names, here and in child processes, where that can be had.
const nats = installedProgram(process.env.HALLPASS_TEST_NATS ?? "nats-server-newest");
if (nats) process.env.PATH = dirname(nats) + delimiter + process.env.PATH;
