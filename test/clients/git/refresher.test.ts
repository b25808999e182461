import { beforeEach, expect, test } from "vitest";
import { Refresher } from "../../../clients/git/refresher.ts";
import { Postponed } from "../../../schemas/errors.ts";
import { FakeClock } from "../../support/fake-clock.ts";

let clock: FakeClock;
let refresher: Refresher<string>;
let runs: { resolve(result: string): void; reject(error: Error): void }[];

beforeEach(() => {
  [clock, runs] = [new FakeClock(), []];
  refresher = new Refresher(() => new Promise((resolve, reject) => runs.push({ resolve, reject })), clock);
});

/** Returns what tells how the call has fared so far. */
function call() {
  let outcome = "waiting";
  refresher.promptly().then(
    (result) => (outcome = result),
    (error) => (outcome = error instanceof Postponed ? `${error.message} (${error.afterMs} ms)` : error),
  );
  return () => clock.advance().then(() => outcome);
}

async function failOnce() {
  const outcome = call();
  await clock.advance();
  runs[0].reject(new Error("down"));
  expect(await outcome()).toBe("down (5000 ms)");
}

test("after a failure, callers are postponed at once, and nothing is asked", async () => {
  await failOnce();
  await clock.advance(4000);
  expect([await call()(), runs.length]).toEqual(["down (1000 ms)", 1]);
});

test("after the rest, only one caller waits to see whether the server is back", async () => {
  await failOnce();
  await clock.advance(5000);
  const [first, second] = [call(), call()];
  await clock.advance(9000);
  expect([await first(), await second(), await call()()]).toEqual(["waiting", "down (5000 ms)", "down (5000 ms)"]);
  runs[1].resolve("back");
  expect([await first(), await call()()]).toEqual(["back", "waiting"]);
});

test("a patient caller asks during the rest, and its success ends that", async () => {
  await failOnce();
  const polled = refresher.patiently();
  await clock.advance();
  runs[1].resolve("back");
  expect([await polled, await call()()]).toEqual(["back", "waiting"]);
});

test("a long run turns away its own callers, those of the next and new ones, until it ends", async () => {
  const own = call();
  await clock.advance(14_999);
  const next = call();
  expect(await own()).toBe("waiting");
  await clock.advance(1);
  for (const outcome of [own, next]) expect(await outcome()).toContain("still running");
  await clock.advance(60_000);
  expect(await call()()).toContain("still running");
  runs[0].resolve("late");
  await clock.advance();
  expect(await call()()).toBe("waiting");
});

test("a long run does not hide why the last one failed", async () => {
  await failOnce();
  void refresher.patiently();
  await clock.advance(15_000);
  expect(await call()()).toContain("still running. The last attempt failed: down");
});
