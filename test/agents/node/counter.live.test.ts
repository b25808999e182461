import { expect, onTestFinished, test } from "vitest";
import { objectFileFor } from "../../../infra/build/bpf.ts";
import { describeWith } from "../../support/needs.ts";
import { Scratch } from "../../support/scratch.ts";
import { CountDriver } from "../../support/tracing/count-driver.ts";
import { onThisMachine } from "../../support/tracing/driver.ts";
import { tracedPodNamed } from "../../support/tracing/objects.ts";

describeWith(["root", "cgroups", "clang-14", "libbpf.so.1"], "a node's counter, without fentry", () => {
  test("it says what it cannot count, and still sees a program that was written later, less what is redacted", async () => {
    const [scratch, web] = [new Scratch(), tracedPodNamed("web")];
    const driver = await CountDriver.open({ ...onThisMachine, objectFile: objectFileFor(), redact: ["hunter\\d"] });
    onTestFinished(() => {
      driver.close();
      scratch.remove();
    });
    const why = "the node's configuration avoids fentry";
    expect(driver.watch([web])).toEqual({ capabilities: why, mounts: why });
    const { runs } = await driver.run(
      web.cgroups.main,
      `cp /bin/true ${scratch.path("hunter2")} && ${scratch.path("hunter2")}`,
    );
    expect(runs[0].programs).toContainEqual({ path: scratch.path("[redacted]"), origin: "written" });
  });
});
