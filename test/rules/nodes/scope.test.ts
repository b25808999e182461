import { expect, test } from "vitest";
import { RateLimiter } from "../../../rules/nodes/rate-limiter.ts";
import { optsOut, ScopeFilter } from "../../../rules/nodes/scope.ts";
import { scopeSettings } from "../../../schemas/config/agent-config.ts";

test.each([
  [{}, {}, "observed"],
  [{ namespaces: [] }, {}, "excluded"],
  [{ namespaces: ["^t.*$"] }, {}, "observed"],
  [{ namespaces: ["tools"], excludeNamespaces: ["^t.*$"] }, {}, "excluded"],
  [{ excludeNamespaces: ["^($"] }, {}, "excluded"],
  [{ pods: "privileged" }, {}, "excluded"],
  [{ pods: "privileged" }, { needsAllowlist: true }, "observed"],
  [{}, { hasOptedOut: true }, "opted out"],
  [{}, { hasOptedOut: true, needsAllowlist: true }, "observed"],
  [{ optOut: "all" }, { hasOptedOut: true, needsAllowlist: true }, "opted out"],
  [{ optOut: "none" }, { hasOptedOut: true }, "observed"],
])("under %j, a pod with %j is %s", (settings, facts, verdict) => {
  expect(
    new ScopeFilter(scopeSettings.parse(settings)).verdictOn({
      namespace: "tools",
      hasOptedOut: false,
      needsAllowlist: false,
      ...facts,
    }),
  ).toBe(verdict);
});

test("any value of the annotation but true opts out", () => {
  expect(
    ["false", "False", "no", "", "true", undefined].map((value) => optsOut({ "hallpass.io/observe": value })),
  ).toEqual([true, true, true, true, false, false]);
});

test("an allowance refills, up to its burst", () => {
  const rateLimiter = new RateLimiter({ burst: 10, perSecond: 2 });
  expect(
    [
      [10, 0],
      [4, 0],
      [4, 2000],
      [11, 1e9],
      [10, 1e9],
    ].map(([amount, at]) => rateLimiter.take(amount, at)),
  ).toEqual([0, 2, 0, 1, 0]);
});
