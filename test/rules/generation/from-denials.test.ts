import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { decide } from "../../../rules/admission/decide.ts";
import { withTerms } from "../../../rules/allowlist/lazy.ts";
import { deniedWorkloadOf } from "../../../rules/generation/denied-workloads.ts";
import { coverDeniedWorkloads, deniedWorkloadWarnings } from "../../../rules/generation/from-denials.ts";
import { variationsAmong } from "../../../rules/generation/variation.ts";
import { AllowlistIndex } from "../../../rules/matching/allowlist-index.ts";
import { recordsOf } from "../../../rules/review/record.ts";
import { Redactor } from "../../../rules/text/redaction.ts";
import { denied } from "../../../schemas/records/reports.ts";
import { arbitraryPod, seeded } from "../../support/arbitrary-pods.ts";
import { allowlist, compiled, controllerFor, decideOn, meshed, now, pod, workloadOf } from "../../support/objects.ts";

const policy = { profile: "standard", allowlists: new AllowlistIndex([]) };

/** As a decision travels: recorded, written as JSON, and read from its event. */
function recordFor(
  object,
  { owner = undefined, redact = [], mode = "audit", user = "u", allowlists = policy.allowlists } = {},
) {
  const redactor = new Redactor(redact);
  const [workload, given] = [
    { ...workloadOf(object), redactor },
    { ...policy, allowlists },
  ];
  const denial = decide(workload, given, now);
  const [record] = recordsOf(
    { outcome: "denied", workload, needs: denial.needs, denial, owner, mode, time: now },
    { profile: given.profile, request: { userInfo: { username: user } }, redactor },
  );
  return denied.parse(JSON.parse(JSON.stringify(record)));
}
function cover(...records) {
  const { allowlists, uncovered } = coverDeniedWorkloads(records.map(deniedWorkloadOf));
  expect(uncovered).toEqual([]);
  return allowlists.map(({ document }) => document);
}
const backup = (id, path = `/var/backups/${id}`) =>
  pod({
    metadata: { name: `backup-${id}` },
    container: { command: ["backup", `--id=${id}`], volumeMounts: [{ name: `data-${id}`, mountPath: "/data" }] },
    volumes: [{ name: `data-${id}`, hostPath: { path } }],
  });

test.each([
  [["101", "102"], "9999"],
  [["x7k2p", "bq9zt"], "mmmm5"],
  [
    ["0d1e2f3a-1111-2222-3333-444455556666", "aa1e2f3a-1111-2222-3333-444455556666"],
    "ffffffff-ffff-2222-3333-444455556666",
  ],
])("pods that differ by the ids %j get one allowlist, which admits the next and little else", (ids, next) => {
  const documents = cover(...ids.map((id) => recordFor(backup(id))));
  expect(documents).toMatchObject([
    {
      metadata: {
        annotations: {
          "hallpass.io/patterns": "true",
          "hallpass.io/namespaces": "tools",
          "hallpass.io/service-accounts": "default",
        },
      },
    },
  ]);
  expect(
    [backup(next), backup("etc"), backup(next, `/var/backups/${next}/x`)].map((it) => decideOn(it, documents).allowed),
  ).toEqual([true, false, false]);
});

const warningsOf = (documents) =>
  documents
    .map(compiled)
    .flatMap(deniedWorkloadWarnings)
    .map(({ text }) => text);

test("words never become a pattern, and one sighting makes none", () => {
  const documents = cover(recordFor(backup("1", "/etc")), recordFor(backup("1", "/var")));
  expect([JSON.stringify(documents).includes("^"), decideOn(backup("1", "/root"), documents).allowed]).toEqual([
    false,
    false,
  ]);
});

test("two of one pod's volumes are not taken for one", () => {
  expect(variationsAmong([new Set(["data-0", "data-1"]), new Set(["data-0", "data-2"])]).size).toBe(0);
});

test("a controller goes with the pods that it made, and two of an operator's workloads stay apart", () => {
  const operator = { kind: "Database", name: "main" };
  const documents = cover(
    recordFor(meshed({ hostPID: true, metadata: { name: "web-7d4b9c8f6-" } }), {
      owner: { kind: "ReplicaSet", name: "web-7d4b9c8f6" },
    }),
    recordFor(controllerFor("ReplicaSet", pod({ metadata: { name: "web-7d4b9c8f6" } })), {
      owner: { kind: "Deployment", name: "web" },
    }),
    ...["a", "b"].map((name) =>
      recordFor(controllerFor("DaemonSet", pod({ metadata: { name }, container: { image: name } })), {
        owner: operator,
      }),
    ),
  );
  expect(documents.map(({ metadata }) => metadata.name)).toEqual(["web", "a", "b"]);
});

test("whatever is seen is admitted", () => {
  const property = fc.property(fc.array(arbitraryPod, { minLength: 1, maxLength: 3 }), (pods) => {
    const needy = pods.map(({ spec: { ephemeralContainers, ...spec }, ...it }) => ({
      ...it,
      spec: { ...spec, hostPID: true },
    }));
    const documents = cover(...needy.map((it) => recordFor(it)));
    expect(needy.filter((it) => !decideOn(it, documents).allowed)).toEqual([]);
  });
  fc.assert(property, { ...seeded, numRuns: 100 });
});

test("it is exact but for the values that no event holds, and says which those are", () => {
  const having = (value, more = {}) => pod({ container: { env: [{ name: "MODE", value }], ...more } });
  const documents = cover(recordFor(having("a")));
  const others = [
    having("b"),
    having("a", { workingDir: "/" }),
    having("a", { image: `${pod().spec.containers[0].image}:2` }),
  ];
  expect(others.map((it) => decideOn(it, documents).allowed)).toEqual([true, false, false]);
  expect(warningsOf(documents.slice(0, 1))).toEqual([
    expect.stringMatching(/leaves free .*: containers\[main\].env\[MODE\].value$/),
  ]);
});

test("an event that does not describe the whole pod gives an allowlist that says it is not exact", () => {
  const {
    shape: { exact, ...shape },
    ...record
  } = recordFor(pod());
  const documents = cover({ ...record, shape });
  expect(decideOn(pod({ container: { workingDir: "/" } }), documents).allowed).toBe(true);
  expect(warningsOf(documents.slice(0, 1))).toEqual([expect.stringContaining("is not exact")]);
});

test("an operator that sent the pods becomes a holder, and no person or built-in controller does", () => {
  const users = ["system:serviceaccount:db:operator", "alice", "system:serviceaccount:kube-system:job-controller"];
  const [{ metadata }] = cover(...users.map((user) => recordFor(pod(), { user })));
  expect(metadata.annotations["hallpass.io/requesters"]).toBe(users[0]);
});

describe("redacted text", () => {
  test("admits another token and no second command, with a warning", () => {
    const script = (token) => pod({ container: { command: ["sh", "-c", `backup --token=${token}`] } });
    const documents = cover(recordFor(script("abc"), { redact: ["--token=(\\S+)"] }));
    const tokens = ["aB3.x_~+/=-", "x; id", "x other", "$(id)", "`id`", "x|id", "x\nid"];
    expect(tokens.filter((token) => decideOn(script(token), documents).allowed)).toEqual(["aB3.x_~+/=-"]);
    expect(warningsOf(documents)).toContainEqual(expect.stringContaining("where text was redacted"));
  });

  test("in a probe gets a pattern too", () => {
    const probing = pod({ container: { livenessProbe: { exec: { command: ["ping", "--token=abc"] } } } });
    expect(decideOn(probing, cover(recordFor(probing))).allowed).toBe(true);
  });

  test.each([[["1"]], [["1", "2"]]])("never becomes a pattern in a host path (%j)", (ids) => {
    const documents = cover(...ids.map((id) => recordFor(backup(id, `/secret/${id}`), { redact: ["secret"] })));
    expect(decideOn(backup("1", "/proc/1"), documents).allowed).toBe(false);
    expect(warningsOf(documents)).toContainEqual(expect.stringContaining("Put the text back"));
  });
});

describe("a denial's record", () => {
  const secret = `hunter2${"x".repeat(300)}`;
  const leaky = pod({
    metadata: { annotations: { note: "hunter2" }, labels: { a: "hunter2" } },
    container: {
      command: ["sh", "-c", `run --token=${secret} now`],
      args: [`--token=${secret}`],
      env: [{ name: "TOKEN", value: "hunter2" }],
    },
    volumes: [{ name: "v", flexVolume: { options: { password: "hunter2" } } }],
  });
  const redact = ["--token=(\\S{300,})"];

  test("holds no variable's value, and nothing that a pattern finds, in its shape or its differences", () => {
    const record = recordFor(leaky, { redact, allowlists: new AllowlistIndex([compiled(allowlist())]) });
    expect([JSON.stringify(record).includes("hunter2"), record.differences]).toEqual([
      false,
      expect.arrayContaining([expect.stringContaining("--token=[redacted]")]),
    ]);
    expect(decideOn(leaky, cover(record)).allowed).toBe(true);
  });

  test("has no shape where the workload was blocked, was revoked, or is too large", () => {
    const allowlists = new AllowlistIndex([
      withTerms(compiled(allowlist()), { invalidation: { from: 0, why: "was revoked" } }),
    ]);
    const records = [
      recordFor(pod(), { mode: "enforce" }),
      recordFor(pod(), { allowlists }),
      recordFor(pod({ container: { args: ["x".repeat(40_000), "y".repeat(40_000)] } })),
    ];
    expect(records.map(({ shape }) => shape)).toEqual([undefined, undefined, undefined]);
  });
});
