import { X509Certificate } from "node:crypto";
import { describe, expect, test } from "vitest";
import { createAuthority, issueCertificate } from "../../../clients/tls/certificates.ts";
import { probeName } from "../../../rules/documents/file-names.ts";
import { judgeOutageCoverage } from "../../../rules/status/doctor/admission.ts";
import { judgeReplicas, judgeSync } from "../../../rules/status/doctor/agent.ts";
import { judgeExpiry, longestLived } from "../../../rules/status/doctor/certificates.ts";
import { judgeClocks } from "../../../rules/status/doctor/clocks.ts";
import { judgeKernels, judgeKernelVersions } from "../../../rules/status/doctor/kernels.ts";
import {
  judgeConnection,
  judgeNatsVersion,
  judgeStorage,
  judgeStreams,
  roomWanted,
} from "../../../rules/status/doctor/nats.ts";
import { judgeKubernetesVersion, judgeReleases } from "../../../rules/status/doctor/releases.ts";
import { judgeClusters, judgeInstalled, judgeReports } from "../../../rules/status/doctor/reports.ts";
import { judgeBucket, judgeNotifications } from "../../../rules/status/doctor/sources.ts";
import { diagnose, fault, ok, unknown, warning, worstOf } from "../../../rules/status/doctor/verdict.ts";
import { judgeRuns, judgeWorkers } from "../../../rules/status/doctor/workers.ts";
import { afterListing, afterNotification } from "../../../rules/status/source-status.ts";
import { MiB } from "../../../schemas/limits.ts";
import { mechanisms } from "../../../schemas/records/tracing-status.ts";
import { unitMs } from "../../../schemas/time.ts";
import { now } from "../../support/objects.ts";

const { s, m, h, d } = unitMs;
const aged = (value, ageMs = 0) => ({ value, ageMs, storedAt: now - ageMs });

test.each([
  [["ok", "warning", "skipped"], "ok"],
  [["ok", "unknown"], "unknown"],
  [["unknown", "fault"], "fault"],
])("results of %j make the outcome %s", (results, outcome) => {
  expect(diagnose(results.map((result) => ({ result }))).outcome).toBe(outcome);
});

test("the gravest verdict leads, and no other problem or remedy is lost", () => {
  const all = [ok("A."), warning("B.", "Mend."), fault("C.", "Mend."), unknown("D.", "Look.")];
  expect(worstOf(all, ok("-"))).toEqual(fault("C.", "Mend.", ["D. Look.", "B."]));
});

describe("versions", () => {
  test.each([
    ["v1.29.15-gke.100", "fault"],
    ["v1.9.0", "fault"],
    ["v1.30.0-eks-036c24b", "ok"],
    ["v1.34.1+k3s1", "ok"],
    ["v2.0.0", "ok"],
    ["master", "unknown"],
  ])("Kubernetes %s: %s", (version, result) => {
    expect(judgeKubernetesVersion(version).result).toBe(result);
  });

  test.each([
    [["0.9.0"], "0.9.0", "ok"],
    [["0.8.0", "0.9.0"], "0.9.0", "warning"],
    [["0.10.0"], undefined, "warning"],
    [["0.10.0"], "0.9.0", "fault"],
    [[], "0.9.0", "unknown"],
  ])("agents of %j, with workers of %s: %s", (releases, pipeline, result) => {
    expect(judgeReleases({ who: "They", releases, command: "0.9.0", pipeline }).result).toBe(result);
  });

  test.each([
    [["2.9.10"], "ok"],
    [["2.15.1", "2.8.4"], "fault"],
    [["2.15.1", undefined], "unknown"],
  ])("NATS %j: %s", (versions, result) => {
    expect(judgeNatsVersion(versions.map((version) => ({ address: "a", version }))).result).toBe(result);
  });
});

test("a NATS without JetStream, and a stream without a leader, are faults", () => {
  expect(judgeConnection({ servers: [{ address: "a", hasJetStream: false }] }).message).toBe("JetStream is off.");
  expect(judgeStreams([{ name: "a", exists: true, hasLeader: false, offline: [] }]).message).toBe(
    "Streams have no leader: a.",
  );
});

test("a large store is warned of when it is four fifths full", () => {
  expect([roomWanted(0).ample, roomWanted(8000 * MiB).ample]).toEqual([256 * MiB, 2000 * MiB]);
});

test.each([
  [4 * s, 0, "ok"],
  [-5 * s, 0, "warning"],
  [30 * s, 0, "fault"],
  [-30 * s, 0, "fault"],
  [30 * s, 26 * s, "ok"],
])("a clock that is %i ms ahead, give or take %i: %s", (aheadMs, errorMs, result) => {
  expect(judgeClocks({ reference: "NATS", readings: [{ whose: "it", aheadMs, errorMs }] }).result).toBe(result);
});

describe("a certificate", () => {
  test.each([
    [730 * d, 31 * d, "ok"],
    [730 * d, 29 * d, "warning"],
    [730 * d, 6 * d, "fault"],
    [730 * d, 0, "fault"],
    [24 * h, 8 * h, "ok"],
    [24 * h, 2 * h, "fault"],
    [24 * h, 25 * h, "fault"],
    [undefined, 8 * d, "ok"],
    [undefined, 6 * d, "warning"],
  ])("that lasts %s ms and has %i left: %s", (lifeMs, leftMs, result) => {
    const item = { name: "It", notBefore: lifeMs && now + leftMs - lifeMs, notAfter: now + leftMs, remedy: "Renew." };
    expect(judgeExpiry({ items: [item], now }).result).toBe(result);
  });

  test("in a bundle counts if it issued the server's, and otherwise if it lasts longest", async () => {
    const [old, next] = [await createAuthority("old", d), await createAuthority("next", 100 * d)];
    const leaf = new X509Certificate((await issueCertificate(old, ["a"], d)).certificate);
    const bundle = `-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n${old.certificate}${next.certificate}`;
    expect([longestLived(bundle, leaf).subject, longestLived(bundle).subject]).toEqual(["CN=old", "CN=next"]);
  });
});

describe("the workers", () => {
  test.each([
    [{}, 30 * s, "ok"],
    [{}, 31 * s, "fault"],
    [{ holdsMs: 3 * m }, 2 * m, "ok"],
    [{ fault: "sources: missing" }, 0, "fault"],
    [{ trust: { other: "" } }, 0, "fault"],
  ])("with %j, heard of %i ms ago: %s", (fields, ageMs, result) => {
    const workers = aged({ seenAt: now, trust: { main: "" }, ...fields }, ageMs);
    expect(judgeWorkers({ workers, sources: ["main"] }).result).toBe(result);
  });

  test.each([
    [aged({}, 3 * m), s, "ok"],
    [aged({}, 4 * m), m, "fault"],
    [aged({}, 2 * h), h, "ok"],
    [aged({ error: "no" }), m, "fault"],
    [undefined, m, "unknown"],
  ])("whose last run is %j, of one in each %i ms: %s", (last, everyMs, result) => {
    expect(judgeRuns({ runs: [{ name: "reconcile", last }], everyMs }).result).toBe(result);
  });
});

describe("a source", () => {
  /** Each step is a listing's content, `moved` for another bucket, or `notified`, at a second. */
  function after(steps: string, ageMs = 10 * s) {
    let status;
    for (const step of steps.split(" ")) {
      const [what, at] = [step.split("@")[0], now + Number(step.split("@")[1]) * s];
      const listing = { startedAt: at, files: 1, place: what === "moved" ? "there" : "here", content: what };
      if (what === "notified") status = afterNotification(status, { source: "main", path: "a.yaml" }, at) ?? status;
      else status = afterListing(status, { source: "main", listing }, at);
    }
    return { status: aged(status, ageMs), everyMs: m, isFolder: false };
  }

  test.each([
    ["a@0 a@60", "unknown"],
    ["a@0 notified@30 b@60 b@120", "ok"],
    ["a@0 b@60 notified@61", "ok"],
    ["notified@0 a@1 notified@4 b@60", "ok"],
    ["a@0 b@60 b@120", "fault"],
    ["a@0 notified@30 b@60 c@120", "fault"],
    ["a@0 b@60 notified@90 c@120", "ok"],
    ["a@0 notified@30 b@60 moved@120", "unknown"],
  ])("after %s, its notifications: %s", (steps, result) => {
    expect(judgeNotifications(after(steps)).result).toBe(result);
  });

  test("is not blamed for a notification that may be on its way", () => {
    expect(judgeNotifications(after("a@0 b@60", s)).result).toBe("unknown");
  });

  test("is not vouched for by an old listing, though notifications keep its record fresh", () => {
    expect(["a@0 notified@60", "a@0 notified@600"].map((it) => judgeBucket(after(it)).result)).toEqual([
      "ok",
      "unknown",
    ]);
  });

  test("costs one write for a burst of notifications, but loses no probe in it", () => {
    const [{ value }, path] = [after("notified@0").status, probeName(crypto.randomUUID())];
    expect(afterNotification(value, { source: "main", path: "b.yaml" }, now + s)).toBeUndefined();
    expect(afterNotification(value, { source: "main", path }, now + s).probes).toEqual([path]);
  });
});

describe("a cluster", () => {
  const reporting = {
    name: "a",
    state: "reporting",
    heardAt: new Date(now).toISOString(),
    now,
    problem: null,
    admission: null,
    files: new Map(),
    follows: [],
    holds: [],
  };

  test.each([
    [{}, "ok"],
    [{ state: "silent" }, "fault"],
    [{ state: "never reported" }, "fault"],
    [{ problem: "the catalog has no trusted settings. Check the root key." }, "fault"],
  ])("with %j: %s, by itself and in the fleet", (fields, result) => {
    const cluster = { ...reporting, ...fields };
    expect([judgeReports(cluster).result, judgeClusters([reporting, cluster]).result]).toEqual([result, result]);
  });

  test("that has missed a report is warned of, since all that it said may be old", () => {
    expect([40, 50].map((age) => judgeReports({ ...reporting, now: now + age * s }).result)).toEqual(["ok", "warning"]);
  });

  test.each([{ unreachable: "No." }, { outdated: "No." }, { editors: ["meddler"] }])(
    "with %j is a fault of the fleet",
    (fields) => {
      const { message } = judgeClusters([{ ...reporting, admission: { editors: [], ...fields } }]);
      expect(message).toContain("a (reports a problem)");
    },
  );

  test.each([
    [{ phase: "Installed" }, { state: "installed" }, [], "ok"],
    [{ phase: "Stale", heldUntil: 1 }, { state: "stale", heldUntil: "later" }, [], "ok"],
    [{ phase: "Installed" }, { state: "failed", cluster: "b" }, ["b"], "ok"],
    [{ phase: "Pending" }, { state: "pending" }, [], "warning"],
    [{ phase: "Installed" }, { state: "installed" }, ["a"], "warning"],
    [{ phase: "Failed", error: "its name is taken" }, { state: "failed" }, [], "fault"],
    [{ phase: "Stale" }, { state: "installed" }, [], "fault"],
    [undefined, { cluster: "b" }, [], "fault"],
  ])("that has a file as %j and %j, and a revocation unconfirmed in %j: %s", (held, fields, unconfirmed, result) => {
    const file = { source: "main", path: "a.yaml" };
    const follows = [
      { ...file, below: false },
      { source: "main", path: "empty/", below: true },
    ];
    const view = { ...reporting, follows, files: new Map(held && [["main/a.yaml", held]]) };
    const files = [{ ...file, clusters: [{ cluster: "a", heldUntil: null, ...fields }] }];
    const revocations = [{ target: "x", unconfirmed: unconfirmed.map((cluster) => ({ cluster })) }];
    expect(judgeInstalled({ view, files, revocations }).result).toBe(result);
    expect(judgeClusters([view]).result).toBe(result === "fault" ? "fault" : "ok");
  });

  const lease = (holder, ageMs) => ({ holder, ageMs, leaseMs: 10 * s });

  test("is not at fault for a dead replica's Lease while another runs", () => {
    const leases = [lease("dead", m), lease("live", 11 * s)];
    expect(judgeReplicas({ leases, namespace: "n" }).message).toBe("Admission has 1 replica: live.");
  });

  test("is warned of a synchronizer whose newest version has no status", () => {
    const status = { conditions: [{ type: "Ready", status: "True", observedGeneration: 1 }] };
    const resultAt = (generation) =>
      judgeSync({ leader: lease("a", 0), synchronizers: [{ metadata: { name: "s", generation }, status }] }).result;
    expect([resultAt(1), resultAt(2)]).toEqual(["ok", "warning"]);
  });

  test("that has outage coverage off is not judged on it", () => {
    expect(judgeOutageCoverage({ releases: [], editors: [] }).result).toBe("skipped");
  });
});

describe("kernels", () => {
  const group = (fields) => ({ mechanisms, problems: [], nodeCount: 1, nodes: ["n"], ...fields });

  test.each([
    [{ mechanisms: ["syscalls"] }, "ok"],
    [{ problems: [{ policy: "p", message: "it only reports, since the node's may.enforce is off" }] }, "ok"],
    [{ problems: [{ policy: "p", message: "lsmhooks[0]: bpf is not in the kernel's lsm= list" }] }, "fault"],
    [{ mechanisms: [], problems: [{ policy: null, message: "tracing lacks the kernel's consent" }] }, "fault"],
  ])("that trace with %j: %s", (fields, result) => {
    expect(judgeKernels({ tracing: [group(fields)], counting: [] }).result).toBe(result);
  });

  test.each([
    [{}, "ok", "Each node's"],
    [{ mounts: "no" }, "warning", "2 nodes (a, b) cannot count mounts."],
    [{ capabilities: "no", mounts: "no", programs: "no" }, "fault", "cannot count capabilities, mounts, programs."],
  ])("that count without %j: %s", (lacks, result, words) => {
    const counting = ["a", "b"].map((node) => ({ node, lacks }));
    expect(judgeKernels({ tracing: [], counting })).toMatchObject({ result, message: expect.stringContaining(words) });
  });

  test.each([
    ["6.1.0-18-amd64", "amd64", "ok"],
    ["6.12.55+", "arm64", "ok"],
    ["5.15.0-1057-azure", "amd64", "fault"],
    ["6.8.0", "s390x", "fault"],
    ["", "", "unknown"],
  ])("of version %j on %j: %s", (kernelVersion, architecture, result) => {
    expect(judgeKernelVersions([{ name: "n", kernelVersion, architecture }]).result).toBe(result);
  });
});

test.each([
  ["ok", { usedBytes: 69 }],
  ["warning", { usedBytes: 71 }],
  ["fault", { usedBytes: 86 }],
  ["ok", { usedBytes: 100, refusesWhenFull: false }],
  ["warning", { limitBytes: undefined }],
  ["ok", { limitBytes: undefined, exists: false }],
])("storage is %s with a stream that has %j", (result, changes) => {
  const streams = [{ name: "s", exists: true, usedBytes: 0, limitBytes: 100, refusesWhenFull: true, ...changes }];
  expect(judgeStorage({ usedBytes: 0, streams, hasLeastRoom: true, hasAmpleRoom: true }).result).toBe(result);
});
