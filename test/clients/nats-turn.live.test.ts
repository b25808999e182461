import { rmSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { systemClock } from "../../clients/control/clock.ts";
import { addStream } from "../../clients/nats/add-stream.ts";
import { Turn, turnStream } from "../../clients/nats/turn.ts";
import { startNats } from "../../infra/local/services/nats-server.ts";
import { MiB } from "../../schemas/limits.ts";
import { describeWith } from "../support/needs.ts";
import { limitNats } from "../support/small-nats.ts";
import { testWorkspace } from "../support/workspace.ts";

async function emptyNats() {
  const workspace = testWorkspace();
  onTestFinished(() => workspace.close());
  const nats = await startNats(workspace);
  await limitNats(workspace, nats, 64 * MiB);
  const open = async () => (await workspace.connect(nats.url, nats.pipelineCredentials)).nats.jetstreamManager();
  const manager = await open();
  return { ...workspace, open, manager, names: () => manager.streams.names().next() };
}

/** Each sleep moves it at once. */
function hurriedClock() {
  let elapsed = 0;
  return {
    ...systemClock,
    monotonic: () => elapsed,
    async sleep(ms) {
      elapsed += ms;
    },
  };
}

describeWith(["nats-server"], "a turn at NATS's streams", () => {
  test("is one client's at a time, and ends with its task, even one that fails", async () => {
    const it = await emptyNats();
    const steps = [];
    async function task() {
      steps.push("starts");
      await setTimeout(50);
      steps.push("fails");
      throw new Error("mine");
    }
    const managers = await Promise.all([1, 2, 3].map(it.open));
    await Promise.all(managers.map((manager) => expect(new Turn(manager, 1).with(task)).rejects.toThrow("mine")));
    expect(steps).toEqual(managers.flatMap(() => ["starts", "fails"]));
    expect(await it.names()).toEqual([]);
  });

  test("is taken from a killed process after 15 s", async () => {
    const [it, clock] = [await emptyNats(), hurriedClock()];
    await it.manager.streams.add({ name: turnStream, description: "killed" });
    expect(await new Turn(it.manager, 1, clock).with(async () => clock.monotonic() / 1000)).toBeCloseTo(15, 0);
    expect(await it.names()).toEqual([]);
  });

  test("is not needed when all the room is reserved", async () => {
    const it = await emptyNats();
    await it.manager.streams.add({ name: "all", max_bytes: 64 * MiB });
    expect(await new Turn(it.manager, 1).with(it.names)).toEqual(["all"]);
  });
});

describeWith(["nats-server"], "making a stream", () => {
  test("outlasts its folder being away for a moment, but not for good", async () => {
    const it = await emptyNats();
    rmSync(it.folder.path("nats/jetstream"), { recursive: true });
    const inTheWay = it.folder.write("nats/jetstream", "");
    await expect(addStream(it.manager, { name: "a" })).rejects.toMatchObject({ api_error: { err_code: 10049 } });

    const add = it.manager.streams.add.bind(it.manager.streams);
    vi.spyOn(it.manager.streams, "add").mockImplementationOnce((config) => add(config).finally(() => rmSync(inTheWay)));
    await addStream(it.manager, { name: "a" });
    expect(await it.names()).toEqual(["a"]);
  });
});
