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

  test("is taken from a killed process after 15 to 20 s", async () => {
    const [it, clock] = [await emptyNats(), hurriedClock()];
    await it.manager.streams.add({ name: turnStream, description: "killed" });
    const waitedMs = await new Turn(it.manager, 1, clock).with(async () => clock.monotonic());
    expect(waitedMs).toBeGreaterThan(15_000);
    expect(waitedMs).toBeLessThan(20_200);
    expect(await it.names()).toEqual([]);
  });

  test("that another has taken over is not ended by the first holder", async () => {
    const it = await emptyNats();
    await new Turn(it.manager, 1).with(async () => {
      await it.manager.streams.delete(turnStream);
      await it.manager.streams.add({ name: turnStream, description: "next" });
    });
    expect(await it.names()).toEqual([turnStream]);
  });

  test("gives its task's result, though NATS leaves a question about the holder and the deletion unanswered", async () => {
    const it = await emptyNats();
    await it.manager.streams.add({ name: turnStream, description: "killed" });
    vi.spyOn(it.manager.streams, "info").mockRejectedValueOnce(new Error("TIMEOUT"));
    const result = new Turn(it.manager, 1, hurriedClock()).with(async () => {
      vi.spyOn(it.manager.streams, "delete").mockRejectedValueOnce(new Error("TIMEOUT"));
      return "done";
    });
    expect(await result).toBe("done");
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
