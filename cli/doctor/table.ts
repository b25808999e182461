import manifest from "../../package.json" with { type: "json" };
import {
  judgeEditors,
  judgeOutageCoverage,
  judgeWebhook,
  judgeWebhookUpdates,
} from "../../rules/status/doctor/admission.ts";
import { judgeApiServer, judgeNatsConnection, judgeReplicas, judgeSync } from "../../rules/status/doctor/agent.ts";
import { judgeExpiry } from "../../rules/status/doctor/certificates.ts";
import { judgeClocks } from "../../rules/status/doctor/clocks.ts";
import { judgeKernels, judgeKernelVersions } from "../../rules/status/doctor/kernels.ts";
import { judgeConnection, judgeNatsVersion, judgeStorage, judgeStreams } from "../../rules/status/doctor/nats.ts";
import { judgeKubernetesVersion, judgeReleases } from "../../rules/status/doctor/releases.ts";
import { judgeClusters, judgeInstalled, judgeReports } from "../../rules/status/doctor/reports.ts";
import { judgeBucket, judgeNotifications, judgeProbe } from "../../rules/status/doctor/sources.ts";
import {
  judgeArchive,
  judgeDeadLetters,
  judgeKeys,
  judgeRuns,
  judgeWorkers,
} from "../../rules/status/doctor/workers.ts";
import type { SourceConfig } from "../../schemas/config/source-config.ts";
import type { AdmissionHealth } from "../../schemas/records/admission-health.ts";
import { type Check, check } from "./check.ts";
import type { DirectCluster } from "./direct-cluster.ts";
import { tracingNodes } from "./direct-nodes.ts";
import type { PipelineFacts } from "./pipeline.ts";
import { pipelineCertificates } from "./pipeline-certificates.ts";
import { pipelineClocks } from "./pipeline-clocks.ts";
import type { ReportedCluster } from "./reported-cluster.ts";
import { probeSource, type Source, sourceFacts } from "./source.ts";

// Every check: its name, what finds the facts, and the rule that judges them. A cause comes before what it would break.

const [command, agents] = [manifest.version, "The agents"];

export const pipelineChecks: Check<PipelineFacts>[] = [
  check("nats", (it) => it.nats.login(), judgeConnection),
  check("nats-version", (it) => it.nats.servers(), judgeNatsVersion),
  check("nats-storage", (it) => it.nats.room(), judgeStorage),
  check("nats-streams", async (it) => (await it.nats.storage()).streams, judgeStreams),
  check("certificates", pipelineCertificates, judgeExpiry),
  check("clocks", pipelineClocks, judgeClocks),
  check("keys", (it) => it.keys(), judgeKeys),
  check(
    "workers",
    async (it) => ({ workers: await it.workers(), sources: it.config.sources.map(({ name }) => name) }),
    judgeWorkers,
  ),
  check(
    "version",
    (it) => it.runningWorkers(),
    ({ value }) => judgeReleases({ who: "The workers", releases: [value.release ?? []].flat(), command }),
  ),
  check(
    "functions",
    (it) => it.runs(["reconcile", "advance-rollouts", "refresh-advisories", "detect-drift"]),
    judgeRuns,
  ),
  check("archive", (it) => it.runs(["archive-events", "merge-revocations"]), judgeArchive),
  check("dead-letters", (it) => it.deadLetters(), judgeDeadLetters),
];

/** In place of `reportedChecks`, when no cluster is named. */
export const fleetChecks: Check<PipelineFacts>[] = [check("clusters", (it) => it.clusters(), judgeClusters)];

/** Hallpass never writes to a repository. */
export function sourceChecks(writeProbe: boolean, source?: SourceConfig): Check<Source>[] {
  return [
    check("bucket", sourceFacts, judgeBucket),
    writeProbe && !source?.git
      ? check("notifications", probeSource, judgeProbe)
      : check("notifications", sourceFacts, judgeNotifications),
  ];
}

/** What the replicas say of themselves, in their reports or on their Leases. */
const healthChecks: Check<{ health(): Promise<AdmissionHealth> }>[] = [
  check("webhook-updates", (it) => it.health(), judgeWebhookUpdates),
  check("webhook-editors", (it) => it.health(), judgeEditors),
  check("outage-coverage", (it) => it.health(), judgeOutageCoverage),
];

export const reportedChecks: Check<ReportedCluster>[] = [
  check("reports", (it) => it.view(), judgeReports),
  check(
    "version",
    (it) => Promise.all([it.health(), it.pipeline.runningWorkers()]),
    ([{ releases }, workers]) => judgeReleases({ who: agents, releases, command, pipeline: workers.value.release }),
  ),
  check("clocks", (it) => it.clocks(), judgeClocks),
  check("certificates", (it) => it.certificates(), judgeExpiry),
  check("webhook", (it) => it.health(), judgeWebhook),
  ...healthChecks,
  check("sync", (it) => it.status(), judgeInstalled),
  check("kernels", (it) => it.kernels(), judgeKernels),
];

export const directChecks: Check<DirectCluster>[] = [
  check("api-server", (it) => it.reach(), judgeApiServer),
  check("kubernetes-version", async (it) => (await it.server()).version, judgeKubernetesVersion),
  check("agent", async (it) => ({ leases: await it.replicas(), namespace: it.namespace }), judgeReplicas),
  check(
    "version",
    (it) => it.health(),
    ({ releases }) => judgeReleases({ who: agents, releases, command }),
  ),
  check("clocks", (it) => it.clocks(), judgeClocks),
  check("certificates", (it) => it.certificates(), judgeExpiry),
  check("webhook", (it) => it.webhook(), judgeWebhook),
  ...healthChecks,
  check("nats-connection", (it) => it.running(), judgeNatsConnection),
  check("sync", (it) => it.sync(), judgeSync),
  check("kernels", tracingNodes, judgeKernelVersions),
];
