import { readFileSync } from "node:fs";
import pMap from "p-map";
import type { KubeApi } from "../../../clients/kubernetes/api.ts";
import { needsOf } from "../../../rules/constraints/profiles.ts";
import { valueAt, withoutUnset } from "../../../rules/documents/values.ts";
import { generateAllowlist } from "../../../rules/generation/generate.ts";
import { parseImage } from "../../../rules/images/reference.ts";
import { workloadKindOf } from "../../../rules/workload/read.ts";
import { resourceOf } from "../../support/cluster.ts";
import { corpusFiles, corpusPath } from "../../support/corpus.ts";
import { controllerFor, documentsIn, needsIn, workloadOf } from "../../support/objects.ts";

const podCount = 10;

/** Ten of the corpus's privileged workloads, evenly spread, as Pods that the API server has filled in. */
export async function corpusPods(api: KubeApi) {
  const objects = corpusFiles("workloads")
    .sort()
    .flatMap((file) => documentsIn(readFileSync(corpusPath(file))));
  const privileged = objects.filter((object) => workloadKindOf(object) && needsIn("autopilot", object).length > 0);
  const chosen = Array.from(
    { length: podCount },
    (_, at) => privileged[Math.floor((at * privileged.length) / podCount)],
  );

  return pMap(chosen, async (object) => {
    const { metadata, spec } = valueAt(object, workloadKindOf(object).template);
    const { name } = object.metadata;
    const body = {
      metadata: {
        ...metadata,
        name,
        namespace: undefined,
      },
      spec: { ...spec, serviceAccountName: undefined, serviceAccount: undefined, priorityClassName: undefined },
    };
    const call = { method: "POST", path: "/api/v1/namespaces/hallpass/pods", query: { dryRun: "All" }, body };
    const { body: filledIn } = await api.call(call);
    // A denial is compared with the owner's template, so there must be one.
    const owner = controllerFor("DaemonSet", { ...body, metadata: { ...body.metadata, namespace: "tools" } });
    const { uid } = (await api.put(resourceOf(owner), owner)).metadata;
    const ownerReferences = [{ apiVersion: "apps/v1", kind: "DaemonSet", name, uid, controller: true }];
    return { ...filledIn, metadata: { ...filledIn.metadata, namespace: "tools", ownerReferences } };
  });
}

/** One line for wrk, which puts a serial number in place of each mark. */
export function reviewOf(pod) {
  const [name, uid] = [`${pod.metadata.name}-@SERIAL@`, "@SERIAL@-0000-4000-8000-000000000000"];
  const [kind, resource] = [
    { group: "", version: "v1", kind: "Pod" },
    { group: "", version: "v1", resource: "pods" },
  ];
  const request = {
    uid,
    kind,
    resource,
    requestKind: kind,
    requestResource: resource,
    name,
    namespace: "tools",
    operation: "CREATE",
    userInfo: {
      username: "system:serviceaccount:kube-system:daemon-set-controller",
      groups: ["system:serviceaccounts", "system:authenticated"],
    },
    object: { ...pod, metadata: { ...pod.metadata, name, uid } },
    oldObject: null,
    dryRun: false,
    options: { kind: "CreateOptions", apiVersion: "meta.k8s.io/v1" },
  };
  return JSON.stringify({ kind: "AdmissionReview", apiVersion: "admission.k8s.io/v1", request });
}

/** A controller's replicas share one decision. Each of these needs its own. */
export function unlikeAnyOther(pod) {
  return { ...pod, metadata: { ...pod.metadata, annotations: { ...pod.metadata.annotations, serial: "@SERIAL@" } } };
}

export function withOneMoreCapability(pod) {
  const copy = structuredClone(pod);
  const container = copy.spec.containers.at(-1);
  const capabilities = container.securityContext?.capabilities;
  container.securityContext = {
    ...container.securityContext,
    capabilities: { ...capabilities, add: [...(capabilities?.add ?? []), "WAKE_ALARM"] },
  };
  return copy;
}

/**
 * The pods' own exact allowlists, and then copies of them for other repositories in the same registries. None is limited to a
 * namespace, which would make it easier to rule out. Every fifth gives its images as patterns.
 */
export function allowlistsFor(pods, count: number) {
  const originals = pods.map((pod) => {
    const workload = { ...workloadOf(pod), namespace: undefined, labels: {} };
    return generateAllowlist({ workload, needs: needsOf(workload, "standard") }, "original").document;
  });
  return Array.from({ length: count }, (_, at) => {
    const document = withoutUnset(originals[at % pods.length]);
    document.metadata.name = `allowlist-${at}`;
    const { containers, initContainers = [] } = document.matchingCriteria;
    for (const entry of [...containers, ...initContainers]) {
      const { repository } = parseImage(entry.image);
      const own = at >= pods.length ? `${repository}-${at}` : repository;
      entry.image = at % 5 === 0 ? `^${own.replaceAll(".", "\\.")}(:.*)?$` : entry.image.replace(repository, own);
    }
    return document;
  });
}

/** The same allowlists, arranged for rules.rego. */
export function opaData(documents) {
  const set = (items = []) => Object.fromEntries(items.map((item) => [item, true]));
  const inOpa = (image) => (image.startsWith("^") ? image : parseImage(image).repository);
  const index = { by_repository: {}, patterns: {} };
  const allowlists = {};
  for (const {
    metadata: { name },
    exemptions,
    matchingCriteria,
  } of documents) {
    const { containers, initContainers = [], volumes = [], ...hostNamespaces } = matchingCriteria;
    const entries = [...containers, ...initContainers].map((entry) => [
      entry.name,
      {
        [entry.image.startsWith("^") ? "pattern" : "image"]: inOpa(entry.image),
        command: entry.command ?? [],
        privileged: entry.securityContext?.privileged ?? false,
        add: set(entry.securityContext?.capabilities?.add),
        args: set(entry.args),
        env: set(entry.env?.map((it) => it.name)),
        mounts: Object.fromEntries((entry.volumeMounts ?? []).map((it) => [it.mountPath, it])),
        probes: Object.fromEntries(
          ["livenessProbe", "readinessProbe", "startupProbe"].map((it) => [it, entry[it]?.exec.command ?? []]),
        ),
      },
    ]);
    allowlists[name] = {
      ...hostNamespaces,
      exemptions: set(exemptions),
      containers: Object.fromEntries(entries),
      volumes: Object.fromEntries(volumes.map((it) => [it.name, it.hostPath?.path ?? ""])),
    };
    const [{ image }] = containers;
    const [list, key, item] = image.startsWith("^")
      ? [index.patterns, image.replace(/[\\^]/g, "").split("/")[0], { name, pattern: image }]
      : [index.by_repository, inOpa(image), name];
    list[key] = [...(list[key] ?? []), item];
  }
  return { index, allowlists };
}
