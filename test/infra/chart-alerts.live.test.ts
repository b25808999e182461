import { readFileSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { Metrics } from "../../clients/metrics/metrics.ts";
import { alertsAt, alertsFor, testRules } from "../support/alerts.ts";
import { outputOf } from "../support/command.ts";
import { chart, helmFor, initFleet } from "../support/helm.ts";
import { describeWith } from "../support/needs.ts";
import { documentsIn } from "../support/objects.ts";
import { Scratch } from "../support/scratch.ts";

const [hour, day] = [3600, 86_400];
const steady = (value) => `${value}+0x120`;
const of = (name, labels = "", pod = "a") => `${name}{job="agent",instance="${pod}:9754",pod="${pod}",${labels}}`;
const metric = (name, labels?, pod?) => of(`hallpass_${name}`, labels, pod);

const expiry = (name = "x", pod?) => metric("allowlist_expiry_seconds", `allowlist="${name}"`, pod);
const dependents = (name = "x", pod?) => metric("allowlist_dependent_workloads", `allowlist="${name}"`, pod);
const hold = metric("sync_hold_seconds", 'file="main/cni.yaml"');
const files = (phase) => metric("sync_files", `phase="${phase}"`);
const faulty = metric("sync_faulty_files");
const decisions = (outcome) => metric("admission_decisions_total", `outcome="${outcome}",mode="enforce"`);
const certificate = metric("admission_certificate_expiry_timestamp_seconds");
const [leader, revoked, nats] = ["sync_leader", "sync_revoked_pods", "nats_connected"].map((name) => metric(name));
const natsCertificate = metric("nats_certificate_expiry_seconds", 'server="nats:4222"');
const unreported = metric("admission_unreported_total");
const [reachable, edits, uncovered] = ["reachable", "webhook_edits_total", "uncovered_workloads"].map((name) =>
  metric(`admission_${name}`),
);
const started = of("process_start_time_seconds");

const healthy = {
  [started]: steady(-day),
  [leader]: steady(1),
  [metric("sync_leader", "", "b")]: steady(0),
  [nats]: steady(1),
  [files("Installed")]: steady(5),
  [files("Failed")]: steady(0),
  [files("Stale")]: steady(0),
  [faulty]: steady(0),
  [revoked]: steady(0),
  [decisions("break-glass")]: steady(0),
  [decisions("denied")]: "0+1x120",
  [unreported]: steady(0),
  [reachable]: steady(1),
  [edits]: steady(0),
  [uncovered]: steady(0),
  [certificate]: steady(200 * day),
};
const needed = (seconds) => ({ [expiry()]: steady(seconds), [dependents()]: steady(2) });

/** What happens, the minute at which to look, the alerts without their prefix, and how the samples differ from healthy. */
const cases = [
  ["all is well", 60, [], {}],
  ["a needed allowlist has 15 days", 60, [], needed(15 * day)],
  ["a needed allowlist has 13 days", 60, ["AllowlistExpiring"], needed(13 * day)],
  ["only another allowlist is needed", 60, [], { [expiry()]: steady(day), [dependents("y")]: steady(1) }],
  ["a needed allowlist has expired", 60, ["AllowlistExpired"], { ...needed(-5), [files("Failed")]: steady(1) }],
  ["an unused allowlist has expired", 60, [], { [expiry()]: steady(-5), [files("Failed")]: steady(1) }],
  [
    "another replica has just taken over",
    32,
    ["AllowlistExpiring"],
    {
      [expiry()]: `${day}+0x30 stale`,
      [dependents()]: "1+0x30 stale",
      [expiry("x", "b")]: `_x31 ${day}+0x5`,
      [dependents("x", "b")]: "_x31 1+0x5",
    },
  ],
  ["a hold has just begun", 0, ["FileHeld"], { [hold]: steady(day) }],
  ["a hold has 5 hours", 60, ["FileHeld"], { [hold]: steady(5 * hour), [files("Stale")]: steady(1) }],
  ["a hold has 3 hours", 0, ["FileHeld", "FileHoldEnding"], { [hold]: steady(3 * hour) }],
  ["a held file has come back", 11, [], { [hold]: `${hour}+0x10 stale` }],
  ["revoked pods are new", 10, [], { [revoked]: steady(3) }],
  ["revoked pods stay", 20, ["RevokedPodsRunning"], { [revoked]: steady(3) }],
  ["the glass was just broken", 31, ["BreakGlassUsed"], { [decisions("break-glass")]: "0+0x30 1+0x60" }],
  ["the glass was broken long ago", 60, [], { [decisions("break-glass")]: "0+0x30 1+0x60" }],
  [
    "the glass was broken before a replica's first scrape",
    1,
    ["BreakGlassUsed"],
    { [decisions("break-glass")]: steady(1), [started]: steady(0) },
  ],
  ["a replica has just started", 1, [], { [started]: steady(0), [certificate]: steady(0) }],
  ["a file has just failed", 20, [], { [files("Failed")]: steady(1), [faulty]: steady(1) }],
  ["a file stays failed", 40, ["FilesNotInstalled"], { [files("Failed")]: steady(1), [faulty]: steady(1) }],
  ["a file is failed only by a revocation", 40, [], { [files("Failed")]: steady(1) }],
  [
    "a file stays failed beside an allowlist that admits after its expiry",
    40,
    ["FilesNotInstalled"],
    { [files("Failed")]: steady(1), [faulty]: steady(1), [expiry()]: steady(-100) },
  ],
  [
    "a file is stale beside a held one",
    40,
    ["FileHeld", "FilesNotInstalled"],
    { [files("Stale")]: steady(2), [faulty]: steady(1), [hold]: steady(day) },
  ],
  ["the webhook was out of reach for a moment", 3, [], { [reachable]: steady(0) }],
  ["the webhook stays out of reach", 6, ["WebhookUnreachable"], { [reachable]: steady(0) }],
  ["the webhooks were edited once", 35, [], { [edits]: "0+0x30 1+0x60" }],
  ["the webhooks were edited twice", 35, ["WebhooksEdited"], { [edits]: "0+0x30 2+0x60" }],
  ["a workload stays uncovered", 31, ["WorkloadsUncovered"], { [uncovered]: steady(1) }],
  ["NATS was lost for a moment", 5, [], { [nats]: steady(0) }],
  ["NATS stays lost", 15, ["NatsDisconnected"], { [nats]: steady(0) }],
  ["NATS's certificate has 31 days", 60, [], { [natsCertificate]: steady(31 * day) }],
  ["NATS's certificate has 29 days", 60, ["NatsCertificateExpiring"], { [natsCertificate]: steady(29 * day) }],
  ["NATS's certificate has expired", 60, ["NatsCertificateExpiring"], { [natsCertificate]: steady(-5) }],
  ["NATS's certificate was renewed", 31, [], { [natsCertificate]: `${day}+0x30 ${700 * day}+0x30` }],
  ["there is an election", 2, [], { [leader]: steady(0) }],
  ["nobody is elected", 10, ["NoSyncLeader"], { [leader]: steady(0) }],
  ["decisions were just dropped", 31, ["DecisionsUnreported"], { [unreported]: "0+0x30 7+0x60" }],
  ["decisions were dropped long ago", 60, [], { [unreported]: "0+0x30 7+0x60" }],
  ["the certificate has 13 days", 60, ["CertificateExpiring"], { [certificate]: steady(13 * day) }],
  ["a replica has no certificate", 60, [], { [certificate]: steady(0) }],
  ["scrapes have just stopped", 130, [], {}],
  ["scrapes stay stopped", 150, ["MetricsAbsent"], {}],
];

describeWith(["helm", "promtool"], "the chart's monitoring", () => {
  const scratch = new Scratch();
  const helm = helmFor(scratch.path("helm"));
  const withOperator = "--api-versions=monitoring.coreos.com/v1";
  let base;
  let rules;

  const render = async (...options) => documentsIn(await outputOf(helm("template", ...base, ...options)));
  const monitoring = async (...options) =>
    (await render(...options)).filter(({ apiVersion }) => apiVersion === "monitoring.coreos.com/v1");

  beforeAll(async () => {
    const { agentConfig, agentFiles } = await initFleet(scratch.path("fleet"), "tls://nats.example.com");
    const values = "--set=image.repository=hallpass,enforcement.mode=warn";
    base = ["hallpass", chart, "--namespace=guard", values, ...agentConfig, ...agentFiles];
    rules = (await monitoring(withOperator)).find(({ kind }) => kind === "PrometheusRule").spec;
  });
  afterAll(() => scratch.remove());

  test.each([
    [[], 0],
    [[withOperator], 2],
    [["--set=monitoring.enabled=true"], 2],
    [[withOperator, "--set=monitoring.enabled=false"], 0],
  ])("with %j has %i objects", async (options, count) => {
    expect(await monitoring(...options)).toHaveLength(count);
  });

  test("scrapes the agent's metrics port, and takes labels for the objects and the alerts", async () => {
    const objects = await render(withOperator, "--set=monitoring.labels.release=kps,monitoring.alertLabels.team=ops");
    const [monitor, rule, agent] = ["PodMonitor", "PrometheusRule", "Deployment"].map((kind) =>
      objects.find((it) => it.kind === kind),
    );
    const { metadata, spec } = agent.spec.template;
    expect(monitor.spec.selector.matchLabels).toEqual(metadata.labels);
    expect(spec.containers[0].ports).toContainEqual({
      name: monitor.spec.podMetricsEndpoints[0].port,
      containerPort: 9754,
    });
    for (const { metadata } of [monitor, rule])
      expect(metadata).toMatchObject({ namespace: "guard", labels: { release: "kps" } });
    for (const { labels } of rule.spec.groups[0].rules)
      expect(labels).toEqual({ team: "ops", severity: expect.any(String) });
  });

  test("the notes warn when the NetworkPolicy would keep Prometheus out", async () => {
    const notes = async (...options) =>
      (await outputOf(helm("install", ...base, "--dry-run=client", ...options))).split("NOTES:")[1];
    const onPodNetwork = "--set=monitoring.enabled=true,agent.hostNetwork=false";
    const peer = '--set-json=networkPolicy.metricsFrom=[{"namespaceSelector":{}}]';
    expect(await notes(onPodNetwork)).toContain("networkPolicy.metricsFrom");
    expect(await notes(onPodNetwork, peer)).not.toContain("networkPolicy.metricsFrom");
  });

  test.each(cases)("when %s, at minute %i these fire: %j", async (_, minute, names, changes) => {
    expect(await alertsAt(minute, { ...healthy, ...changes }, rules)).toEqual(names.map((name) => `Hallpass${name}`));
  });

  test("each rule is seen to fire above and is documented, and only two are critical", () => {
    const [{ rules: all }] = rules.groups;
    const names = all.map(({ alert }) => alert).sort();
    const fired = new Set(cases.flatMap(([, , names]) => names.map((name) => `Hallpass${name}`)));
    expect([...fired].sort()).toEqual(names);
    expect(
      readFileSync("docs/helm.md", "utf8")
        .match(/(?<=^\| `)Hallpass\w+/gm)
        .sort(),
    ).toEqual(names);
    const urgent = all.filter(({ labels }) => labels.severity !== "warning");
    expect(urgent.map(({ alert }) => alert)).toEqual(["HallpassFileHoldEnding", "HallpassWebhookUnreachable"]);
  });

  test("an alert's text names its subject and the time left", async () => {
    const exp_alerts = [
      {
        exp_labels: { severity: "warning", job: "agent", allowlist: "x" },
        exp_annotations: {
          summary: "Allowlist x expires in 3d 0h 0m 0s, and workloads depend on it.",
          description: "Upload it with a later hallpass.io/expires, or retire the workloads.",
        },
      },
    ];
    const alert_rule_test = [{ eval_time: "1h", alertname: "HallpassAllowlistExpiring", exp_alerts }];
    expect(await testRules(needed(3 * day), { alert_rule_test }, rules)).toMatchObject({ status: 0 });
  });

  test("alertsFor reads a real scrape", async () => {
    const metrics = new Metrics().withProcess();
    metrics.gauge("sync_leader", "Test.", () => 1);
    metrics.gauge("sync_hold_seconds", "Test.", () => ({ "main/a b.yaml": day - 0.5 }), "file");
    metrics.gauge("allowlist_expiry_seconds", "Test.", () => ({ old: -3.5, soon: day }), "allowlist");
    metrics.gauge("allowlist_dependent_workloads", "Test.", () => ({ soon: 1 }), "allowlist");
    metrics.gauge("admission_certificate_expiry_timestamp_seconds", "Test.", () => Date.now() / 1000 + day);
    metrics.counter("admission_decisions_total", "Test.", ["outcome", "mode"])("break-glass", "enforce");
    const { text } = await metrics.scrape();
    const atOnce = ["HallpassBreakGlassUsed", "HallpassFileHeld"];
    expect(await alertsFor(text)).toEqual(atOnce);
    expect(await alertsFor(text, 60)).toEqual(
      [...atOnce, "HallpassAllowlistExpiring", "HallpassCertificateExpiring"].sort(),
    );
  });
});
