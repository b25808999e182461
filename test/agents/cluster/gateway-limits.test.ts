import { UnsecuredJWT } from "jose";
import { expect, test, vi } from "vitest";
import { BuildQueue, newBuildRates, newFunctionRates } from "../../../agents/cluster/gateway/build-queue.ts";
import { NodeTokens } from "../../../agents/cluster/gateway/tokens.ts";
import { MiB } from "../../../schemas/limits.ts";
import { gatewayAudience } from "../../../schemas/messages/node-api.ts";
import { unitMs } from "../../../schemas/time.ts";
import { FakeClock } from "../../support/fake-clock.ts";

const tokenOf = (jti) =>
  `Bearer ${new UnsecuredJWT({ jti }).setAudience(gatewayAudience).setExpirationTime("1h").encode()}`;
const extra = { "authentication.kubernetes.io/node-name": ["a"], "authentication.kubernetes.io/node-uid": ["1"] };
const status = { authenticated: true, audiences: [gatewayAudience], user: { username: "agent", extra } };
const answerOf = (identity) =>
  identity.then(
    ({ name }) => name,
    ({ status }) => status,
  );

test("tokens that only look real hold up neither another address nor a token that has passed", async () => {
  const real = [tokenOf("old"), tokenOf("new")];
  const call = ({ body }) =>
    real.includes(`Bearer ${body.spec.token}`) ? { body: { status } } : new Promise(() => undefined);
  const clock = new FakeClock(Date.now());
  const tokens = new NodeTokens({ call }, "agent", clock);
  const answer = (token, address) => answerOf(tokens.identify(token, address));
  await answer(real[0], "shared");

  await clock.advance(60_000);
  const flood = Array.from({ length: 300 }, (_, at) => answer(tokenOf(`junk ${at}`), "shared"));
  expect(await Promise.all([flood[16], answer(real[0], "shared"), answer(real[1], "other")])).toEqual([429, "a", "a"]);
});

test("a slow API server is asked about 32 known tokens at once, and not about those whose nodes have given up", async () => {
  const [known, held] = [Array.from({ length: 100 }, (_, at) => tokenOf(`${at}`)), []];
  const call = vi.fn(async () => ({ body: { status } }));
  const clock = new FakeClock(Date.now());
  const tokens = new NodeTokens({ call }, "agent", clock);
  for (const token of known) await tokens.identify(token);

  await clock.advance(60_000);
  await call.withImplementation(
    () => new Promise((answer) => held.push(answer)),
    async () => {
      const answers = Promise.all(known.map((token) => answerOf(tokens.identify(token))));
      await clock.advance(10_000);
      for (const answer of held) answer({ body: { status } });
      expect(await answers).toEqual([...Array(32).fill("a"), ...Array(68).fill(429)]);
    },
  );
  expect(await Promise.all(known.map((token) => answerOf(tokens.identify(token))))).toEqual(known.map(() => "a"));
});

test.for([
  ["an outage leaves known tokens known", () => Promise.reject(new Error("down")), []],
  ["a refusal makes them new", async () => ({ body: { status: {} } }), [429]],
])("%s", async ([, failing, refusals]) => {
  const known = Array.from({ length: 17 }, (_, at) => tokenOf(`${at}`));
  const call = vi.fn(async () => ({ body: { status } }));
  const clock = new FakeClock(Date.now());
  const tokens = new NodeTokens({ call }, "agent", clock);
  const allLater = async () => {
    await clock.advance(60_000);
    return Promise.all(known.map((token) => answerOf(tokens.identify(token, "shared"))));
  };
  for (const token of known) await tokens.identify(token);
  await call.withImplementation(failing, allLater);
  expect((await allLater()).filter((it) => it !== "a")).toEqual(refusals);
});

test("a node has a budget for new builds, which neither another node nor a repeat draws on", async () => {
  const [queue, build] = [new BuildQueue(new FakeClock()), { program: "x".repeat(MiB - 100) }];
  for (let at = 0; at < newBuildRates.node.burst / MiB; at++) queue.add(`${at}`, build, "a");
  expect(() => queue.add("one more", build, "a")).toThrow("more new builds than its limit");

  queue.askAgain();
  queue.add("0", build, "a");
  queue.add("one more", build, "b");
  expect(["0", "1", "one more"].map((id) => queue.lacks(id))).toEqual([false, true, false]);
});

function sentBy(queue) {
  return Array.from(queue.batches(), (report) => {
    report.onSent();
    return report.messages(0)[0];
  });
}

test("functions are taken only whole, go before their build, and are asked for again after a day", async () => {
  const clock = new FakeClock();
  const queue = new BuildQueue(clock);
  queue.add("1", { kind: "go" }, "a");
  queue.addFunctions("1", ["AAAA", undefined], "a");
  expect([queue.lacks("1"), queue.lacksFunctions("1")]).toEqual([false, true]);
  for (const node of ["a", "b"]) queue.addFunctions("1", ["AAAA", "BBBB"], node);
  expect(sentBy(queue)).toMatchObject([{ functions: ["AAAA", "BBBB"] }, { builds: [{ kind: "go" }] }]);

  await clock.advance(unitMs.d);
  expect([queue.lacks("1"), queue.lacksFunctions("1")]).toEqual([true, false]);
  await clock.advance(1);
  expect(queue.lacksFunctions("1")).toBe(true);
});

test("after a reconnect, functions are asked for again within an hour, and not all at once", async () => {
  const [clock, ids] = [new FakeClock(), Array.from({ length: 100 }, (_, at) => `${at}`)];
  const queue = new BuildQueue(clock);
  for (const id of ids) queue.addFunctions(id, ["AAAA"], "a");
  queue.askAgain();
  await clock.advance(unitMs.m);
  expect(ids.filter((id) => queue.lacksFunctions(id)).length).toBeLessThan(50);
  await clock.advance(unitMs.h);
  expect(ids.filter((id) => queue.lacksFunctions(id))).toEqual(ids);
});

test("functions past a node's budget are put off for an hour, and hold up no build", async () => {
  const [clock, part] = [new FakeClock(), "A".repeat(MiB)];
  const queue = new BuildQueue(clock);
  for (let at = 0; at <= newFunctionRates.node.burst / MiB; at++) {
    queue.addFunctions(`${at}`, [part], "a");
    expect(sentBy(queue)).toHaveLength(at < newFunctionRates.node.burst / MiB ? 1 : 0);
  }
  const last = `${newFunctionRates.node.burst / MiB}`;
  queue.add(last, { kind: "go" }, "a");
  expect([sentBy(queue).length, queue.lacksFunctions(last)]).toEqual([1, false]);
  await clock.advance(unitMs.h);
  expect(queue.lacksFunctions(last)).toBe(true);
});

test("functions do not pile up while NATS is away", () => {
  const queue = new BuildQueue(new FakeClock());
  for (let at = 0; at < 50; at++) queue.addFunctions(`${at}`, ["A".repeat(MiB)], `node-${at}`);
  expect(sentBy(queue)).toHaveLength(32);
});
