import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { example } from "../../../infra/local/demo/example.ts";
import { formatProblem } from "../../../rules/documents/problems.ts";
import { checkFile } from "../../../rules/upload/check-file.ts";
import { decideUpload, uploadOf } from "../../../rules/upload/verdict.ts";
import { Verification } from "../../../rules/upload/verification.ts";
import { allowlist, digest, now, synchronizer, yaml } from "../../support/objects.ts";
import { trusting } from "../../support/signing.ts";

function check(text) {
  const { errors, documents } = checkFile(Buffer.from(text), now);
  const format = (problems) => problems.map((problem) => formatProblem("f.yaml", problem));
  return {
    errors: format([...errors, ...documents.flatMap(({ errors }) => errors)]),
    warnings: format(documents.flatMap(({ warnings }) => warnings)),
  };
}

const good = readFileSync(example.allowlist, "utf8");
const lineOf = (text) => good.slice(0, good.indexOf(text)).split("\n").length;
const limited = (fields = {}, annotations = {}) =>
  yaml(
    allowlist({
      exemptions: ["autogke-disallow-hostnamespaces"],
      annotations: { "hallpass.io/namespaces": "a", ...annotations },
      ...fields,
    }),
  );

test("the example has no errors and no warnings", () => {
  expect(check(good)).toEqual({ errors: [], warnings: [] });
});

describe("an error has its file, line, field and remedy", () => {
  const namespaces = "hallpass.io/namespaces: hallpass-demo";
  test.each([
    [
      "readOnly: true",
      "readonly: true",
      "matchingCriteria.containers[0].volumeMounts[0].readonly: unknown field. Did you mean readOnly?",
    ],
    ["readOnly: true", "readonly:", "readonly: unknown field"],
    [
      "readOnly: true",
      'readOnly: "true"',
      "readOnly: expected true or false, found text. Write true or false, without quotes.",
    ],
    [
      "privileged: true",
      "runAsUser: 0",
      "runAsUser: unknown field. Remove it. The fields here are privileged, capabilities, appArmorProfile.",
    ],
    ["--source=/host/containers", "8080", "args[0]: expected text, found a number. Put the value in quotes."],
    ["^--batch=[0-9]+$", "^(?=x)$", "args[1]: not a valid pattern"],
    ["name: log-shipper", "name: Log_Shipper", 'metadata.name: "Log_Shipper" is not valid. Use lower-case'],
    ["auto.gke.io/v1", "auto.gke.io/v2", "is not allowed. Write auto.gke.io/v1."],
    ["kind: WorkloadAllowlist", "kind: WorkloadAllowList", "Did you mean WorkloadAllowlist?"],
    ["hallpass.io/namespaces", "hallpass.io/namespace", "unknown annotation. Did you mean hallpass.io/namespaces?"],
    ["hallpass.io/namespaces", "halpass.io/namespaces", "unknown annotation. Did you mean hallpass.io/namespaces?"],
    ["hallpass.io/namespaces", "hallpass.io.namespaces", "Did you mean hallpass.io/namespaces?"],
    ["hallpass.io/namespaces", "sync.hallpass.io/namespaces", "unknown annotation"],
    [namespaces, "hallpass.io/namespaces:", "the list is empty"],
    [namespaces, "hallpass.io/namespaces: team-*", "neither a name nor a pattern"],
    [namespaces, "hallpass.io/namespaces: ^a($", "not a valid pattern"],
    [namespaces, "hallpass.io/service-accounts: a", "Add hallpass.io/namespaces."],
    [namespaces, "hallpass.io/expires: 2027-02-30", "not a date or a time"],
    [namespaces, "hallpass.io/expires: 2027-02-03T10:00:00", "not a date or a time"],
    [namespaces, "hallpass.io/on-expiry: ignore", 'Write "deny" or "warn".'],
    [namespaces, 'hallpass.io/strict: "yes"', 'Write "true" or "false".'],
    [namespaces, "hallpass.io/limits: 80", "Put the value in quotes."],
    [namespaces, "hallpass.io/limits: '[80]'", "not a JSON object of lists"],
    [namespaces, `hallpass.io/limits: '{"autogke-no-hostport": [80]}'`, "takes no limits"],
    [namespaces, "hallpass.io/image-source.nobody: r.io/a", "no container has that name"],
    [namespaces, "not a key: a", "not a valid key"],
    ["hallpass.io/reason", "hallpass.io/namespaces", "written twice"],
  ])("%s as %s", (before, after, message) => {
    const [error] = check(good.replace(before, () => after)).errors;
    expect(error).toContain(`f.yaml:${lineOf(before)}: `);
    expect(error).toContain(message);
  });

  test.each([
    [{ entry: { image: undefined } }, "containers[0].image: missing"],
    [{ criteria: { containers: undefined } }, "List at least one container."],
    [{ matchingCriteria: undefined }, "matchingCriteria: missing"],
    [{ kind: undefined }, "kind: missing"],
    [{ spec: {} }, "spec: unknown field"],
    [{ criteria: { securityContext: { appArmorProfile: { type: "Localhost" } } } }, "needs one localhostProfile"],
    [{ containerImageDigests: [{ containerName: "main", imageDigests: ["abc"] }] }, "Give 64 hex digits"],
    [{ metadata: { name: "a", labels: { "hallpass.io/namespaces": "a" } } }, "Move it to annotations."],
    [{ metadata: { name: "a", labels: { team: "a b" } } }, "labels.team"],
    [{ annotations: { note: "x".repeat(260_000) } }, "limit of 250 KiB"],
    [{ entry: { args: [`^${"a".repeat(2047)}$`] } }, "limit of 2048 characters"],
    [{ entry: { args: [`^${"a{1000}".repeat(201)}$`] } }, "limit of 200000 instructions"],
  ])("case %#", (fields, message) => {
    expect(check(limited(fields)).errors).toEqual([expect.stringContaining(message)]);
  });

  test("more faults than can be listed", () => {
    expect(check(good.replace("[ALL]", `[${"1,".repeat(200_000)}]`)).errors).toEqual([
      expect.stringContaining("too many faults"),
    ]);
  });

  test("two allowlists of one name", () => {
    expect(check(`${good}---\n${good}`).errors).toEqual([
      expect.stringContaining("already has an allowlist named log-shipper"),
    ]);
  });

  test("a small file that would make a large entry", () => {
    const text = good.replace(
      "- --source=/host/containers",
      `- &big ${"x".repeat(100_000)}${"\n        - *big".repeat(5)}`,
    );
    expect(check(text).errors).toEqual([expect.stringContaining("more than the limit of 700 KiB")]);
  });

  test.each(["a/*/b.yaml", "a/b", "http://a/b.yaml", "s3:///b.yaml", ""])("the synchronizer path %j", (path) => {
    expect(check(yaml(synchronizer("s", ["ok/*", path]))).errors).toEqual([
      expect.stringContaining("f.yaml:8: spec.allowlistPaths[1]"),
    ]);
  });
});

describe("a warning", () => {
  test.each([
    [limited({ annotations: {} }), "any namespace may use"],
    [limited({ exemptions: ["autogke-disalow-privilege"] }), "Did you mean autogke-disallow-privilege?"],
    [limited({ exemptions: ["autogke-no-host-port"] }), "nothing limits autogke-no-host-port"],
    [limited({ exemptions: [] }), "grants nothing"],
    [limited({}, { "hallpass.io/namespaces": "^.*$" }), "any namespace may use"],
    [good.replace("readOnly: true", "readOnly:"), "readOnly: has no value, so it restricts nothing"],
    [`${good}---\nreplicas: 3`, "a document without a kind is skipped"],
    [limited({ entry: { image: "^.+$" } }), "admits any image"],
    [limited({ entry: { image: "^.*:v.*$" } }), "admits any image"],
    [limited({ entry: { image: "^(.*/)?a/b$" } }), "admits any registry"],
    [limited({ entry: { image: "^r\\.io/a@sha256:.*$" } }), "never compared with a digest"],
    [limited({ entry: { args: ["^.*$"] } }), "admits any argument"],
    [limited({ entry: { env: [{ name: "^A_.*" }] } }), "compared literally"],
    [limited({ entry: { command: ["^a$"] } }), "commands are compared literally"],
    [
      limited({ containerImageDigests: [{ containerName: "x", imageDigests: [digest("a")] }] }),
      'no container is named "x"',
    ],
    [limited({}, { "hallpass.io/strict": "true" }), "only by digest"],
    [limited({}, { "hallpass.io/expires": "2027-01-29T12:00:00Z" }), "expires at"],
    [limited({}, { "hallpass.io/expires": "2020-01-01" }), "expired at"],
    [`${good}---\nkind: ConfigMap`, "a ConfigMap is skipped"],
  ])("case %#: %s", (text, message) => {
    expect(check(text)).toEqual({ errors: [], warnings: [expect.stringContaining(message)] });
  });

  test.each([
    limited({ exemptions: ["autogke-pod-limit-constraints", "autogke-node-affinity-selector-limitation"] }),
    limited({ entry: { args: [`^${"a".repeat(2046)}$`] } }),
    limited({}, { "hallpass.io/expires": "2027-01-29T12:00:01Z", "hallpass.io/image-source.main": "r.io/a" }),
  ])("is not given in case %#", (text) => {
    expect(check(text)).toEqual({ errors: [], warnings: [] });
  });

  test.each([
    ["^.*/a$", true],
    ["^[^:]+/a$", true],
    ["^(r.io/a|.*/a)$", true],
    ["^(r\\.io/)?.*a$", true],
    ["^[a-z0-9./-]*a$", true],
    ["^r\\.io[^/]*/a$", true],
    ["^.*/team/(a|b):v[0-9]+$", true],
    ["^[^/]+/a$", true],
    ["^([a-z0-9.-]+/)?a/b$", true],
    ["^r\\.io.*$", true],
    ["^.*\\.r\\.io/a$", true],
    ["^r\\.io/a$|^.+/b$", true],
    ["^r\\.io/.*$", false],
    ["^(eu\\.|us\\.)?r\\.io/a(:.*)?$", false],
    ["^[a-z]+\\.r\\.io/a$", false],
    ["^nginx:.*$", false],
  ])("%s admits any registry: %s", (pattern, expected) => {
    expect(
      check(limited({ entry: { image: pattern } }))
        .warnings.join()
        .includes("any registry"),
    ).toBe(expected);
  });
});

describe("an upload", () => {
  function judge(text, kinds = ["WorkloadAllowlist"]) {
    const [file, trust] = [{ bytes: Buffer.from(text), version: "1" }, trusting({ kinds })];
    return decideUpload(uploadOf(file, now), Verification.of(file, trust, now).conclude(new Map()), trust);
  }

  test("passes whole or not at all", () => {
    const verdict = judge(`${good}---\n${limited({ name: "bad", typo: 1 })}`);
    expect(verdict).toEqual({ refusal: expect.objectContaining({ names: ["log-shipper", "bad"] }) });
  });

  test.each(["", yaml(synchronizer("s", []))])("with no allowlist is refused", (text) => {
    expect(judge(text).refusal.problems[0].message).toContain("holds no WorkloadAllowlist");
  });

  test("of a kind that its source may not supply is refused", () => {
    expect(judge(good, []).refusal.problems[0].message).toBe("this source may not supply a WorkloadAllowlist");
  });

  test("keeps each warning once, so that a repeated one crowds out no other", () => {
    const env = Array.from({ length: 50 }, (_, at) => ({ name: `^V${at}_.*` }));
    const { content } = judge(limited({ entry: { env, command: ["^a$"] } }));
    expect(content.warnings).toMatchObject([
      { field: "matchingCriteria.containers[0].env[0].name", message: expect.stringContaining("and 49 more like it") },
      { message: "commands are compared literally" },
    ]);
  });

  test("with thousands of errors makes a small refusal", () => {
    const verdict = judge(limited({ entry: { args: Array(5000).fill(1) } }));
    expect(verdict.refusal.problems.at(-1).message).toBe("and 4980 more");
  });
});
