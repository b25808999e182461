import { resourceOfKind } from "../../clients/kubernetes/resources.ts";
import { decide } from "../../rules/admission/decide.ts";
import { mismatchesOf } from "../../rules/admission/explain.ts";
import { readAllowlist } from "../../rules/allowlist/read.ts";
import { constraints, needsOf } from "../../rules/constraints/profiles.ts";
import { readManifest } from "../../rules/documents/read.ts";
import { withoutUnset } from "../../rules/documents/values.ts";
import { writeDocuments } from "../../rules/documents/write.ts";
import { coverWorkloads } from "../../rules/generation/cover.ts";
import { targetsAmong, withFreeFields } from "../../rules/generation/targets.ts";
import { AllowlistIndex } from "../../rules/matching/allowlist-index.ts";
import { readWorkload, workloadKindOf } from "../../rules/workload/read.ts";
import { workloadKinds } from "../../schemas/kubernetes/workload.ts";

export const now = Date.parse("2027-01-15T12:00:00Z");
export const image = "registry.example.com/agent";
export const digest = (digit: string) => `sha256:${digit.repeat(64)}`;

/** A Pod with one container, which needs an allowlist only for `hostPID`. */
export function pod({ container = {}, metadata = {}, ...spec } = {}) {
  return {
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name: "agent", namespace: "tools", ...metadata },
    spec: { hostPID: true, containers: [{ name: "main", image, ...container }], ...spec },
  };
}

/** An allowlist with every exemption, which admits `pod()`. */
export function allowlist({ name = "agent", annotations = undefined, entry = {}, criteria = {}, ...rest } = {}) {
  return {
    apiVersion: "auto.gke.io/v1",
    kind: "WorkloadAllowlist",
    metadata: { name, annotations },
    exemptions: [...constraints.keys()],
    matchingCriteria: { hostPID: true, containers: [{ name: "main", image, ...entry }], ...criteria },
    ...rest,
  };
}

export function synchronizer(name: string, allowlistPaths: string[], spec = {}) {
  return {
    apiVersion: "auto.gke.io/v1",
    kind: "AllowlistSynchronizer",
    metadata: { name },
    spec: { allowlistPaths, ...spec },
  };
}

export const yaml = (...documents: unknown[]) => writeDocuments(documents);

export function documentsIn(text: string | Uint8Array) {
  const reading = readManifest(Buffer.from(text));
  if (reading.problem) throw new Error(JSON.stringify(reading.problem));
  return reading.documents.map(({ value }) => withoutUnset(value));
}

function valid(read) {
  if (read.fieldErrors) throw new Error(JSON.stringify(read.fieldErrors));
  return read.value;
}

export const workloadOf = (object) => valid(readWorkload(workloadKindOf(object), object));
export const compiled = (document) => valid(readAllowlist(document));

/** What `generate` writes for a workload, through YAML and back. */
export function generated(object, { profile = "standard", free = [], anyTag = false, sidecars = [], ...options } = {}) {
  const targets = withFreeFields(targetsAmong([{ workload: workloadOf(object), profile }], sidecars), free, anyTag);
  return documentsIn(yaml(coverWorkloads(targets, [], options)[0].document))[0];
}

export function decideOn(object, documents = [], at = now) {
  return decide(
    workloadOf(object),
    { profile: "standard", allowlists: new AllowlistIndex(documents.map(compiled)) },
    at,
  );
}

/** Nothing for an admitted workload, and otherwise at least one line. */
export function mismatches(object, document, at = now): string[] {
  const decision = decideOn(object, [document], at);
  if (decision.allowed) return [];
  const lines = mismatchesOf(decision, () => "is not installed");
  return lines.length > 0 ? lines : ["denied, with no difference given"];
}

export const needsIn = (profile, object) => needsOf(workloadOf(object), profile).map(({ exemption }) => exemption);

/** A controller of any kind, whose template is a Pod's. */
export function controllerFor(kind: string, { metadata: { name, namespace, annotations }, spec }) {
  const labels = { app: name };
  const template = {
    metadata: { labels, annotations },
    spec: { ...spec, restartPolicy: kind.endsWith("Job") ? "Never" : "Always" },
  };
  const specs = {
    ReplicationController: { selector: labels, template },
    Job: { template },
    CronJob: { schedule: "@daily", jobTemplate: { spec: { template } } },
  };
  const { apiVersion } = resourceOfKind(workloadKinds.find((known) => known.kind === kind));
  return {
    apiVersion,
    kind,
    metadata: { name, namespace },
    spec: specs[kind] ?? { selector: { matchLabels: labels }, template },
  };
}

const netAdmin = { capabilities: { add: ["NET_ADMIN"] } };
export const meshInit = { name: "mesh-init", image: "mesh", command: ["iptables-setup"], securityContext: netAdmin };

/** It covers `meshInit`. */
export function sidecarAllowlist({ annotations = {}, entry = {}, criteria = {}, ...rest } = {}) {
  return {
    ...allowlist({ name: "mesh", annotations: { "hallpass.io/sidecar": "true", ...annotations }, ...rest }),
    matchingCriteria: { initContainers: [{ ...meshInit, ...entry }], ...criteria },
  };
}

/** An ordinary pod that has been given `meshInit`. */
export function meshed({ sidecar = {}, ...fields } = {}) {
  return pod({ hostPID: false, initContainers: [{ ...meshInit, ...sidecar }], ...fields });
}

/** Its one context, `work`, is for the cluster `prod`. */
export function kubeconfigOf(server, user = {}) {
  return {
    clusters: [{ name: "prod", cluster: { server, "certificate-authority-data": "YQ==" } }],
    users: [{ name: "admin", user }],
    contexts: [{ name: "work", context: { cluster: "prod", user: "admin" } }],
    "current-context": "work",
  };
}
