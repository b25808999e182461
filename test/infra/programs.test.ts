import { chmodSync, readdirSync } from "node:fs";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { findProgram } from "../../infra/local/programs.ts";
import { Scratch } from "../support/scratch.ts";

let scratch: Scratch;
const find = (name) => findProgram(name, { progress: () => undefined });
function script(name, body) {
  chmodSync(scratch.write(name, `#!/bin/sh\nPATH=/usr/bin:/bin\n${body}\n`), 0o755);
  return scratch.path(name);
}

beforeEach(() => {
  scratch = new Scratch();
  vi.stubEnv("PATH", scratch.path("bin"));
  vi.stubEnv("HALLPASS_TOOLS", scratch.path("tools"));
});
afterEach(() => {
  vi.unstubAllEnvs();
  scratch.remove();
});

test("PATH comes before the tools folder", async () => {
  const installed = script("tools/conda-etcd/bin/etcd", "");
  expect(await find("etcd")).toBe(installed);
  const onPath = script("bin/etcd", "");
  expect(await find("etcd")).toBe(onPath);
});

test("with no package manager, it says how to get the program", async () => {
  await expect(find("nats-server")).rejects.toThrow(
    /Linux: sudo apt-get install nats-server\n {2}macOS: brew install nats-server/,
  );
});

test("an install that fails half-way leaves nothing to be mistaken for the program", async () => {
  script("bin/micromamba", 'mkdir -p "$5/bin"; cp /bin/sh "$5/bin/etcd"; echo disk full >&2; exit 1');
  await expect(find("etcd")).rejects.toThrow("Tried: micromamba etcd: disk full");
  expect(readdirSync(scratch.path("tools"))).toEqual([]);
});
