import { expect, onTestFinished, test, vi } from "vitest";
import { lambdaInvoker } from "../../clients/aws/lambda.ts";
import { silentLog } from "../../clients/logs/silent.ts";
import { batcher } from "../../functions/hosts/aws/batcher.ts";
import { MiB } from "../../schemas/limits.ts";
import { FakeClock } from "../support/fake-clock.ts";
import { serve } from "../support/http.ts";

const delivery = (text, attempt = 1) => ({ subject: "s", data: Buffer.from(text), storedAt: 1, attempt, waiting: 0 });
const succeed = async (_, { deliveries }) => ({ outcomes: deliveries.map(() => ({ next: "done" })) });

async function dispatch(invoke, deliveries) {
  const [payloads, clock] = [[], new FakeClock()];
  const recorded = (name, payload) => payloads.push(payload) && invoke(name, payload);
  const handle = batcher("f", [100], { invoke: recorded, clock, log: silentLog });
  const outcomes = Promise.all(deliveries.map(handle));
  await clock.advance();
  return { outcomes: await outcomes, payloads };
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

test("invocations do not queue for a socket, and one that is throttled waits and goes again", async () => {
  let release;
  const allArrived = new Promise((resolve) => {
    release = resolve;
  });
  const lambda = await serve(async () => {
    if (lambda.seen.length === 1)
      return [429, { message: "slow down" }, { "x-amzn-errortype": "TooManyRequestsException" }];
    if (lambda.seen.length === 65) release();
    return allArrived.then(() => [200, { ok: true }]);
  });
  const env = {
    AWS_ENDPOINT_URL_LAMBDA: lambda.url,
    AWS_REGION: "us-east-1",
    AWS_ACCESS_KEY_ID: "a",
    AWS_SECRET_ACCESS_KEY: "b",
  };
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
  const invoke = lambdaInvoker();
  expect(await Promise.all(Array.from({ length: 64 }, () => invoke("f", {})))).toEqual(Array(64).fill({ ok: true }));
});
