import { describe, expect, test } from "vitest";
import { Usage } from "../../../agents/cluster/sync/usage.ts";
import { describeRevocation } from "../../../cli/fleet/revocation-text.ts";
import { FakeClock } from "../../support/fake-clock.ts";
import { allowlist, image, pod, workloadOf } from "../../support/objects.ts";
import { entry, makeKeys, revocationOf, settings } from "../../support/signing.ts";

const keys = makeKeys();
const running = (fields = {}) => ({
  workload: workloadOf(pod(fields)),
  profile: "autopilot",
  family: "f",
  digests: [],
});

function file(path, fields = {}) {
  const value = entry({ path, names: ["x"] });
  value.content.documents[0].body = allowlist({ name: "x", ...fields });
  return keys.entry(value);
}

function stored(entries, { revocations = [] } = {}) {
  const notes = ({ source, path }) => ({ source, path, failedNames: [], claims: [] });
  return {
    settings: { value: settings() },
    files: new Map(entries.map((entry) => [entry.value.path, { entry, notes: notes(entry.value) }])),
    revocations: new Map(revocations.map((value) => [value.target, { value }])),
    learned: new Map(),
    holds: new Map(),
    ignored: [],
  };
}

const narrowed = { entry: { image: `${image}:fixed` } };

describe("the pods on a revoked allowlist", () => {
  const revocation = revocationOf("x");
  const under = (...entries) => stored(entries, { revocations: [revocation] });
  const leader = (pods = [running()]) =>
    new Usage({ running: pods }, (namespace) => namespace === "tools", new FakeClock());

  test.each([
    ["replaced", [file("a.yaml", narrowed)]],
    ["deleted", []],
  ])("are known to this leader and the next after its file is %s", (_, entries) => {
    const [first, next] = [leader(), leader()];
    first.update(under(file("a.yaml")), []);
    first.update(under(...entries), []);
    next.update(under(...entries), first.revoked);
    for (const usage of [first, next])
      expect(usage.report(revocation)).toMatchObject({ podCount: 1, pods: [{ name: "agent", admittedBy: [] }] });
  });

  test.each([
    ["no file has it, and a pod fits nothing", [], running(), undefined],
    ["it was narrowed first", [file("a.yaml", narrowed)], running(), undefined],
    ["the pod is unlike it", [file("a.yaml", narrowed)], running({ container: { name: "other" } }), 0],
    ["the pod's namespace is not enforced", [], running({ metadata: { namespace: "kube-system" } }), 0],
    ["another allowlist admits the pod", [keys.entry({ names: ["y"] })], running(), 0],
  ])("where %s", (_, entries, pod, podCount) => {
    const usage = leader([pod]);
    usage.update(under(...entries), []);
    expect(usage.report(revocation).podCount).toBe(podCount);
  });

  test("are not said to be none while a cluster cannot tell", () => {
    const status = {
      ...revocation,
      tags: [],
      kept: true,
      unconfirmed: [],
      podCount: 0,
      pods: [],
      podsUnknownIn: ["prod"],
    };
    expect(describeRevocation(status).join("\n")).not.toContain("No privileged pod");
  });
});
