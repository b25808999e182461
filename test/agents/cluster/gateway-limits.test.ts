import { UnsecuredJWT } from "jose";
import { expect, test, vi } from "vitest";
import { BuildQueue, newBuildRates } from "../../../agents/cluster/gateway/build-queue.ts";
import { NodeTokens } from "../../../agents/cluster/gateway/tokens.ts";
import { MiB } from "../../../schemas/limits.ts";
import { gatewayAudience } from "../../../schemas/node-api.ts";

test("tokens that only look real hold up neither another address nor a token that has passed", async ({
  onTestFinished,
}) => {
  const tokenOf = (jti) =>
    `Bearer ${new UnsecuredJWT({ jti }).setAudience(gatewayAudience).setExpirationTime("1h").encode()}`;
  const real = [tokenOf("old"), tokenOf("new")];
  const extra = { "authentication.kubernetes.io/node-name": ["a"], "authentication.kubernetes.io/node-uid": ["1"] };
  const status = { authenticated: true, audiences: [gatewayAudience], user: { username: "agent", extra } };
  const call = ({ body }) =>
    real.includes(`Bearer ${body.spec.token}`) ? { body: { status } } : new Promise(() => undefined);
  const tokens = new NodeTokens({ call }, "agent");
  const answer = (token, address) =>
    tokens.identify(token, address).then(
      ({ name }) => name,
      ({ status }) => status,
    );
  await answer(real[0], "shared");

  const clock = vi.spyOn(Date, "now").mockReturnValue(Date.now() + 60_000);
  onTestFinished(() => clock.mockRestore());
  const flood = Array.from({ length: 300 }, (_, at) => answer(tokenOf(`junk ${at}`), "shared"));
  expect(await Promise.all([flood[16], answer(real[0], "shared"), answer(real[1], "other")])).toEqual([429, "a", "a"]);
});

test("a node has a budget for new builds, which neither another node nor a repeat draws on", async () => {
  const [queue, build] = [new BuildQueue(), { program: "x".repeat(MiB - 100) }];
  for (let at = 0; at < newBuildRates.node.burst / MiB; at++) queue.add(`${at}`, build, "a");
  expect(() => queue.add("one more", build, "a")).toThrow("more new builds than its limit");

  queue.askAgain();
  queue.add("0", build, "a");
  queue.add("one more", build, "b");
  expect(["0", "1", "one more"].map((id) => queue.lacks(id))).toEqual([false, true, false]);
});
