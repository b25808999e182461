import { UnsecuredJWT } from "jose";
import { expect, test, vi } from "vitest";
import { BuildQueue, newBuildRates } from "../../../agents/cluster/gateway/build-queue.ts";
import { NodeTokens } from "../../../agents/cluster/gateway/tokens.ts";
import { MiB } from "../../../schemas/limits.ts";
import { gatewayAudience } from "../../../schemas/messages/node-api.ts";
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
