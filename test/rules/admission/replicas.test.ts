import { expect, test } from "vitest";
import { decideForReplicas } from "../../../rules/admission/replicas.ts";
import { withTerms } from "../../../rules/allowlist/lazy.ts";
import { AllowlistIndex } from "../../../rules/matching/allowlist-index.ts";
import { compiled, generated, now, pod, workloadOf } from "../../support/objects.ts";

const approved = compiled(generated(pod()));
function decider(terms = {}) {
  const allowlists = new AllowlistIndex([withTerms(approved, terms)]);
  return (object, { at = now, ...policy } = {}) =>
    decideForReplicas(workloadOf(object), "owner", { profile: "standard", allowlists, ...policy }, at);
}

test("replicas on other nodes share a decision", () => {
  const decide = decider();
  expect(decide(pod({ nodeName: "b", metadata: { name: "agent-b" } }))).toBe(decide(pod({ nodeName: "a" })));
});

test.each([
  [pod({ container: { workingDir: "/" } }), {}],
  [pod({ metadata: { namespace: "other" } }), {}],
  [pod({ metadata: { labels: { "cloud.google.com/matching-allowlist": "other" } } }), {}],
  [pod({ metadata: { annotations: { "cdi.k8s.io/a": "x/y=0" } } }), {}],
  [pod(), { profile: "restricted" }],
  [pod(), { allowlists: new AllowlistIndex([]) }],
])("an admission is not lent to another pod, profile or set of allowlists: %#", (object, changes) => {
  const decide = decider();
  expect([decide(pod()).allowed, decide(object, changes).allowed]).toEqual([true, false]);
});

test.each([{ expiresAt: now + 1 }, { invalidation: { from: now + 1, why: "has lost its file" } }])(
  "nor does it outlast its allowlist, or a denial a clock that was ahead: %j",
  (terms) => {
    const decide = decider(terms);
    expect([now, now + 1, now].map((at) => decide(pod(), { at }).allowed)).toEqual([true, false, true]);
  },
);
