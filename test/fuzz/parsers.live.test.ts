import { expect, test } from "vitest";
import { runToEnd } from "../../infra/processes/run.ts";
import { signatureFailures } from "../../rules/approvals/image.ts";
import { effort } from "../support/arbitrary-pods.ts";
import { parsers } from "./parsers.ts";

test.each(Object.entries(parsers))("%s: its seeds are valid", async (_, { seeds, parse }) => {
  for (const seed of seeds) {
    const result = await parse(typeof seed === "string" ? Buffer.from(seed) : seed);
    expect(result).toBeTruthy();
    expect(signatureFailures).not.toContain(result);
    expect([result.errors, result.problems, result.problem, result.fault].flat().filter(Boolean)).toEqual([]);
  }
});

test("damaged input makes no parser crash, hang or outgrow 256 MB", async () => {
  const args = ["--max-old-space-size=256", "--import=tsx", "test/fuzz/run.ts", `${200 * effort}`];
  const { status, stdout, stderr } = await runToEnd(process.execPath, args, {
    signal: AbortSignal.timeout(150_000 + 20_000 * effort),
  });
  expect([status, stdout, stderr.trimEnd().split("\n").at(-1)]).toEqual([0, "", Object.keys(parsers).at(-1)]);
});
