import { expect, test } from "vitest";
import { Usage } from "../../../agents/cluster/sync/usage.ts";
import { allowlist, image, pod, workloadOf } from "../../support/objects.ts";
import { entry, makeKeys, settings } from "../../support/signing.ts";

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

function stored(entries, { revocations = [], bindings = [] } = {}) {
  const notes = ({ source, path }) => ({ source, path, failedNames: [], claims: [] });
  return {
    settings: { value: settings({ bindings }) },
    files: new Map(entries.map((entry) => [entry.value.path, { entry, notes: notes(entry.value) }])),
    revocations: new Map(revocations.map((value) => [value.target, { value }])),
    ignored: [],
  };
}

const narrowed = { entry: { image: `${image}:fixed` } };
const widened = { criteria: { hostIPC: true } };

test.each([
  ["admits the pod", file("b.yaml", widened), [running()], ["x"]],
  ["does not", file("b.yaml", narrowed), [running()], []],
  ["is bound to another namespace", file("bound/b.yaml"), [running()], []],
  ["has expired", file("b.yaml", { annotations: { "hallpass.io/expires": "2020-01-01" } }), [running()], []],
  ["is a copy, in a moment with no pod", file("b.yaml"), [], ["x"]],
  ["differs, in a moment with no pod", file("b.yaml", narrowed), [], []],
])("a held allowlist whose namesake %s", (_, successor, pods, replaceable) => {
  const usage = new Usage({ running: pods });
  usage.update(stored([file("a.yaml")], { bindings: [{ path: "bound/*", namespaces: ["elsewhere"] }] }));
  expect([...usage.replaceableAmong(new Set(["x"]), [successor])]).toEqual(replaceable);
});
