import { expect, test } from "vitest";
import { runToEnd } from "../../infra/processes/run.ts";
import { installedProgram } from "../../infra/programs/programs.ts";
import { outputOf } from "../support/command.ts";
import { describeWith } from "../support/needs.ts";
import { suiteNats } from "../support/suite-nats.ts";

const release = process.env.HALLPASS_TEST_NATS ?? "nats-server-newest";

describeWith([release], "the NATS that this run's tests start", () => {
  const nats = suiteNats();

  test(`is ${release}, whatever else is on PATH`, async () => {
    const { version } = nats.connection.nats.info;
    expect(await outputOf(runToEnd(installedProgram(release), ["--version"]))).toBe(`nats-server: v${version}\n`);
    expect(version.startsWith("2.9.")).toBe(release === "nats-server-oldest");
  });
});
