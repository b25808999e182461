import { expect, test } from "vitest";
import { silentLog } from "../../clients/logs/log.ts";
import { Batcher } from "../../functions/hosts/aws/batcher.ts";
import { MiB } from "../../schemas/limits.ts";

const delivery = (text, attempt = 1) => ({ subject: "s", data: Buffer.from(text), storedAt: 1, attempt, waiting: 0 });
const succeed = async (_, { deliveries }) => ({ outcomes: deliveries.map(() => ({ next: "done" })) });

async function dispatch(invoke, deliveries) {
  const payloads = [];
  const { handle } = new Batcher(
    "f",
    (name, payload) => payloads.push(payload) && invoke(name, payload),
    [100],
    silentLog,
  );
  return { outcomes: await Promise.all(deliveries.map(handle)), payloads };
}

test("what arrives together shares an invocation, within Lambda's 6 MB, and a retry goes alone", async () => {
  const { payloads } = await dispatch(succeed, [delivery("again", 2), ...Array(9).fill(delivery("x".repeat(MiB)))]);
  expect(payloads.map(({ deliveries }) => deliveries.length)).toEqual([1, 4, 4, 1]);
  expect(Math.max(...payloads.map((payload) => JSON.stringify(payload).length))).toBeLessThan(6e6);
});

test.each([
  ["fails", () => Promise.reject(new Error("throttled"))],
  ["answers for too few", async () => ({ outcomes: [] })],
  ["answers with nothing", async () => null],
])("nothing is acknowledged if the function %s", async (_, invoke) => {
  const { outcomes } = await dispatch(invoke, [delivery("a"), delivery("b", 2)]);
  expect(outcomes).toMatchObject([{ next: "retry", afterMs: 100 }, { next: "dead-letter" }]);
});
