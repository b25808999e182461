import fc from "fast-check";
import { expect, test } from "vitest";
import { describeProposal } from "../../../cli/fleet/review-text.ts";
import { withRun } from "../../../rules/use/history.ts";
import { creditMounts } from "../../../rules/use/mounts.ts";
import { Observations } from "../../../rules/use/observations.ts";
import { propose } from "../../../rules/use/propose.ts";
import { grantingAllowlistsOf, reviewAllowlist } from "../../../rules/use/review.ts";
import { idOfHistory } from "../../../schemas/records/use.ts";
import { entryWith, greedy, hostMounts, runOf, workloadSummaryOf } from "../../support/drift.ts";
import { allowlist, decideOn, documentsIn, generated, mismatches, now } from "../../support/objects.ts";

const netAdmin = {
  capabilities: { NET_ADMIN: 3 },
  mounts: { "/host/etc": { reads: 5, writes: 0 }, "/state": { reads: 2, writes: 1 } },
};

/** `earlier` are runs that only the history knows of. */
function reviewOf(
  runs,
  {
    subject = greedy(),
    pods = [subject.pod],
    lacks = {},
    clusters = ["prod"],
    departed = [],
    earlier = [],
    age = 0,
  } = {},
) {
  const entries = [entryWith("net.yaml", subject.allowlist), entryWith("idle.yaml", allowlist({ name: "idle" }))];
  const on = { cluster: "prod", node: "n1", at: now, reportedAt: now, heardAt: now, lacks, runs };
  const histories = new Map();
  for (const run of [...earlier, ...runs])
    histories.set(idOfHistory(run), withRun(histories.get(idOfHistory(run)), run, on));
  const summary = {
    cluster: "prod",
    madeAt: now,
    heardAt: now - age,
    part: 0,
    parts: 1,
    omitted: 0,
    departed: workloadSummaryOf(departed, entries).map((it) => ({ ...it, pods: 0, started: 0, leftAt: now })),
    workloads: workloadSummaryOf(pods, entries),
  };
  const observations = new Observations({
    clusters,
    entries,
    workloadSummaries: [summary],
    nodes: [on],
    histories: [...histories.values()],
    now,
  });
  const [idle, granting] = grantingAllowlistsOf(entries, observations);
  const review = reviewAllowlist(granting, observations);
  const uses = Object.fromEntries(review.entries[0].grants.map(({ name, use }) => [name, use]));
  return { review, uses, idle: reviewAllowlist(idle, observations), proposal: propose(granting, review) };
}

test("granted is set beside used, and the proposal keeps only what was", () => {
  const { review, uses, idle, proposal } = reviewOf([runOf("net", { ...netAdmin, probed: { SYS_ADMIN: 9 } })]);
  expect(uses).toEqual({
    privileged: "unused",
    NET_ADMIN: "used",
    SYS_ADMIN: "probed",
    "39 others": "unused",
    "/host/etc": "read",
    "/host/logs": "unused",
    "/state": "used",
  });
  expect([review.watched, idle.state]).toMatchObject([{ nodes: 1, longestSeconds: 3600 }, "unused"]);
  const securityContext = { capabilities: { add: ["NET_ADMIN"], drop: ["ALL"] } };
  const volumeMounts = [
    { name: "etc", mountPath: "/host/etc", readOnly: true },
    { name: "state", mountPath: "/state" },
  ];
  expect(documentsIn(describeProposal(review, proposal, []))).toMatchObject([
    {
      exemptions: ["autogke-no-write-mode-hostpath", "autogke-default-linux-capabilities"],
      matchingCriteria: {
        containers: [{ securityContext, volumeMounts }],
        volumes: [{ name: "etc" }, { name: "state" }],
      },
    },
  ]);
  const narrower = JSON.parse(JSON.stringify(proposal.allowlist));
  const fitted = greedy({
    container: { securityContext, volumeMounts },
    volumes: narrower.matchingCriteria.volumes,
  }).pod;
  expect([fitted, greedy().pod].map((it) => decideOn(it, [narrower]).allowed)).toEqual([true, false]);
});

const [whole, twoPods] = [runOf("net", netAdmin), [greedy().pod, greedy().pod]];
test.each([
  ["no node watched", [], {}, "no node has reported on 1 of the 1 pod"],
  ["the watch began late", [{ ...whole, isFromStart: false }], { earlier: [whole] }, "started before the watch did"],
  ["one pod of two was watched", [whole], { pods: twoPods }, "no node has reported on 1 of the 2 pods"],
  [
    "the kernel cannot tell",
    [whole],
    { lacks: { capabilities: "no fentry", mounts: "no fentry" } },
    "cannot count capabilities: no fentry",
  ],
  ["another cluster has no census", [whole], { clusters: ["prod", "silent"] }, "silent has no current census"],
  [
    "a workload that was scaled to zero was never watched",
    [whole],
    { departed: [greedy({ metadata: { name: "idle" } }).pod] },
    "tools/idle in prod has not been watched",
  ],
  ["the census is old", [whole], { age: 3_600_000 }, "prod has no current census"],
])("where %s, nothing is unused and nothing is taken away", (_, runs, options, doubt) => {
  const { review, uses, proposal } = reviewOf(runs, options);
  expect(Object.values(uses).filter((use) => use !== "used" && use !== "unknown")).toEqual([]);
  expect(review.entries[0].doubts.join()).toContain(doubt);
  expect(proposal).toEqual({ changes: [], allowlist: greedy().allowlist, patches: [] });
});

test("an allowlist is not called unused while some cluster is uncounted", () => {
  expect(reviewOf([], { clusters: ["prod", "silent"] }).idle.state).toBe("unknown");
});

test("what an earlier pod used, or a container that was never named, still counts", () => {
  const earlier = [
    runOf("net", { capabilities: { SYS_TIME: 1 } }),
    runOf("net", { capabilities: { KILL: 1 } }, { container: "" }),
  ];
  expect(reviewOf([whole], { earlier }).proposal.changes[0]).toBe(
    "main has only KILL, NET_ADMIN, SYS_TIME, and is not privileged",
  );
});

test.each([
  [{ devices: 1 }, hostMounts],
  [{ kernelSettings: 1 }, hostMounts],
  [{ mountings: 1 }, hostMounts],
  [{}, [{ ...hostMounts[1], mountPropagation: "Bidirectional" }]],
])("privileged stays for what no capability gives: %j", (totals, volumeMounts) => {
  const { uses, proposal } = reviewOf([runOf("net", totals)], { subject: greedy({ container: { volumeMounts } }) });
  expect([uses.privileged, proposal.allowlist.matchingCriteria.containers[0].securityContext.privileged]).toEqual([
    "used",
    true,
  ]);
});

test("a mount may have been reached by a path that the pod does not declare", () => {
  const usesWith = (elsewhere) => reviewOf([runOf("net", { ...netAdmin, elsewhere })]).uses;
  expect(usesWith({ reads: 1, writes: 0 })).toMatchObject({ "/host/etc": "read", "/host/logs": "unknown" });
  expect(usesWith({ reads: 1, writes: 1 })).toMatchObject({ "/host/etc": "unknown", "/host/logs": "unknown" });
});

test("a container that is not privileged loses only the capabilities that it added and never used", () => {
  const subject = greedy({
    container: {
      securityContext: { capabilities: { add: ["cap_net_admin", "SYS_TIME", "SYS_NICE"] } },
      volumeMounts: [],
    },
  });
  const { patches } = reviewOf([runOf("net", { capabilities: { NET_ADMIN: 1, CHOWN: 1 }, probed: { SYS_NICE: 1 } })], {
    subject,
  }).proposal;
  expect(patches[0].patch.spec.template.spec).toEqual({
    containers: [{ name: "main", securityContext: { capabilities: { add: ["cap_net_admin", "SYS_NICE"] } } }],
  });
});

test("no patch gives a container a capability that it lacks, though another workload of its entry used that", () => {
  const modest = greedy({
    metadata: { name: "modest" },
    container: { securityContext: { capabilities: { drop: ["NET_RAW"] } } },
  }).pod;
  const runs = [runOf("net", { capabilities: { SYS_ADMIN: 1, NET_RAW: 1, CHOWN: 1 } }), runOf("modest")];
  const { patches } = reviewOf(runs, { pods: [greedy().pod, modest] }).proposal;
  expect(
    patches.map(({ name, patch }) =>
      [name, ...patch.spec.template.spec.containers[0].securityContext.capabilities.add].join(),
    ),
  ).toEqual(["modest,CHOWN", "net,CHOWN,NET_RAW,SYS_ADMIN"]);
});

test("a touch is credited to each host mount that it is within, under either of its usual names", () => {
  const touched = [
    "/",
    "/host/proc",
    "/run/agent.sock",
    "/usr/lib/modules",
    "/config",
    "/dev/pts",
    "/sys/fs/bpf",
    "/hostile",
  ].map((path) => ({ path, reads: 1, writes: 2 }));
  const hostMounts = ["/host/", "/host/proc", "/var/run/agent.sock", "/lib/modules", "/idle"];
  expect(creditMounts(touched, { hostMounts, otherMounts: ["/config"] })).toEqual({
    mounts: Object.fromEntries(hostMounts.slice(0, -1).map((path) => [path, { reads: 1, writes: 2 }])),
    elsewhere: { reads: 1, writes: 2 },
    kernelSettings: 2,
  });
});

test("a history's totals are the same in whatever order its reports come, and however often", () => {
  const counts = fc.dictionary(fc.constantFrom("KILL", "CHOWN", "BPF"), fc.integer({ min: 1, max: 9 }));
  const on = { cluster: "prod", node: "n", at: now, heardAt: now, lacks: {} };
  const after = (all) =>
    all.reduce((history, capabilities) => withRun(history, runOf("net", { capabilities }), on), undefined);
  fc.assert(
    fc.property(
      fc.array(counts, { minLength: 1 }),
      (all) => void expect(after([...all.toReversed(), ...all])).toEqual(after(all)),
    ),
    { seed: 11 },
  );
});

test("the proposal for an exact allowlist pins the patched pod, and no longer the old one", () => {
  const before = greedy().pod;
  const subject = { pod: before, allowlist: generated(before) };
  const { allowlist: narrowed } = reviewOf([runOf("net", netAdmin)], { subject }).proposal;
  const {
    containers: [container],
    volumes,
    ...rest
  } = before.spec;
  const securityContext = { capabilities: { add: ["NET_ADMIN"], drop: ["ALL"] } };
  const volumeMounts = [
    { name: "etc", mountPath: "/host/etc", readOnly: true },
    { name: "state", mountPath: "/state" },
  ];
  const spec = {
    ...rest,
    containers: [{ ...container, securityContext, volumeMounts }],
    volumes: volumes.filter(({ name }) => name !== "logs"),
  };
  expect(mismatches({ ...before, spec }, narrowed)).toEqual([]);
  expect(decideOn(before, [narrowed]).allowed).toBe(false);
});
