import { expect, test } from "vitest";
import { lintAllowlist } from "../../../rules/allowlist/lint.ts";
import { readAllowlist } from "../../../rules/allowlist/read.ts";
import { needsOf } from "../../../rules/constraints/profiles.ts";
import { unplaced } from "../../../rules/documents/read.ts";
import { widenAllowlist } from "../../../rules/generation/widen.ts";
import { checkDocuments, checkFile } from "../../../rules/upload/check-file.ts";
import { allowlist, compiled, mismatches, now, pod, workloadOf, yaml } from "../../support/objects.ts";

const job = ({ command = ["backup", "--id=7"], name = "data-7", path = "/var/backups/7", mount = name } = {}) =>
  pod({
    container: { command, volumeMounts: [{ name: mount, mountPath: "/data" }] },
    volumes: [{ name, hostPath: { path } }],
  });
const list = (patterns = "true", { command = "^--id=[0-9]+$", path = "^/var/backups/.+$" } = {}) =>
  allowlist({
    annotations: { "hallpass.io/patterns": patterns, "hallpass.io/namespaces": "tools" },
    exemptions: ["autogke-disallow-hostnamespaces", "autogke-no-write-mode-hostpath"],
    entry: { command: ["backup", command], volumeMounts: [{ name: "^data-[0-9]+$", mountPath: "/data" }] },
    criteria: { volumes: [{ name: "^data-[0-9]+$", hostPath: { path } }] },
  });
const warnings = (document) => lintAllowlist(compiled(document), now).map(({ message }) => message);

test.each([{}, { path: "/var//backups/./7/" }, { name: "data-8", command: ["backup", "--id=8"] }])(
  "patterns admit %j",
  (fields) => {
    expect(mismatches(job(fields), list())).toEqual([]);
  },
);

test.each([
  [{ command: ["backup", "--id=7; sh"] }, "command"],
  [{ command: ["backup"] }, "command"],
  [{ command: ["backup", "--id=7", "--id=8"] }, "command"],
  [{ command: ["--id=7", "backup"] }, "command"],
  [{ name: "data-x" }, "is not listed"],
  [{ path: "/var/backups/../../etc" }, "does not match"],
  [{ path: "/var/backups/x\\..\\..\\..\\etc" }, "does not match"],
  [{ path: "/var/backups/./" }, "does not match"],
])("they do not admit %j", (fields, words) => {
  expect(mismatches(job(fields), list())[0]).toContain(words);
});

test("without the annotation they are text, and verify says so", () => {
  expect(mismatches(job(), list("false"))).toHaveLength(3);
  expect(warnings(list("false"))).toEqual(["commands are compared literally"]);
});

test.each([
  ["containers[0].volumeMounts[0].mountPath", { entry: { volumeMounts: [{ name: "v", mountPath: "^/a/.*$" }] } }],
  [
    "containers[0].volumeMounts[0].subPath",
    { entry: { volumeMounts: [{ name: "v", mountPath: "/a", subPath: "^.*$" }] } },
  ],
  ["containers[0].volumeDevices[0].devicePath", { entry: { volumeDevices: [{ name: "v", devicePath: "^/dev/.*$" }] } }],
  [
    "containers[0].securityContext.capabilities.add[0]",
    { entry: { securityContext: { capabilities: { add: ["^NET_.*$"] } } } },
  ],
  ["containers[0].name", { entry: { name: "^.*$" } }],
  ["volumes[0].name", { criteria: { volumes: [{ name: "^v.*$" }] } }],
  ["volumes[0].hostPath.path", { criteria: { volumes: [{ name: "v", hostPath: { path: "^/a/.*$" } }] } }],
  ["volumes[0].nfs.path", { criteria: { volumes: [{ name: "v", nfs: { path: "^/a/.*$" } }] } }],
])("a pattern in %s is an error, but a version that was stored with one stays", (field, parts) => {
  const document = allowlist(parts);
  expect(checkFile(Buffer.from(yaml(document))).documents[0].errors).toMatchObject([
    { field: `matchingCriteria.${field}`, line: expect.any(Number), message: expect.stringContaining("takes none") },
  ]);
  expect([
    readAllowlist(document).fieldErrors,
    checkDocuments([unplaced(document)], now, true).documents[0].errors,
  ]).toEqual([undefined, []]);
});

test("verify warns of one that admits anything, and refuses one that is faulty", () => {
  expect(warnings(list())).toEqual([]);
  expect(warnings(list("true", { command: "^.*$", path: "^/.*$" }))).toEqual([
    "the pattern admits any command",
    "the pattern admits any folder of the host",
  ]);
  expect(readAllowlist(list("true", { path: "^($" })).fieldErrors[0].path.join()).toBe(
    "matchingCriteria,volumes,0,hostPath,path",
  );
});

test.each([
  ["^backup --token=.*$", true],
  ["^backup --token=(.+) now$", true],
  ["^backup \\\\.*$", true],
  ["^backup\\.* [a.*]+$", false],
  ["^backup --token=[A-Za-z0-9._~+/=-]*$", false],
  ["grep .* file", false],
])("verify warns of a wildcard in the command or the script %s: %s", (text, isWide) => {
  const withArgs = (command) => allowlist({ entry: { command, args: [text] } });
  const warns = (document) => warnings(document).some((it) => it.includes("a shell would run it"));
  const documents = [list("true", { command: text }), withArgs(["/bin/sh", "-ec"]), withArgs(["backup", "-c"])];
  expect(documents.map(warns)).toEqual([isWide, isWide, false]);
});

test("widening does not turn a pod's own text into a pattern", () => {
  const workload = workloadOf(job({ command: ["^.*$"], path: "^/.*$" }));
  const { document } = widenAllowlist(compiled(list()), { workload, needs: needsOf(workload, "autopilot") }, false);
  expect(
    [job({ command: ["sh"] }), job({ path: "/etc" })].map((object) => mismatches(object, document).length > 0),
  ).toEqual([true, true]);
});
