import { expect, test } from "vitest";
import { decide } from "../../../rules/admission/decide.ts";
import { formatField } from "../../../rules/documents/problems.ts";
import { coverWorkloads } from "../../../rules/generation/cover.ts";
import { targetsAmong, withFreeFields } from "../../../rules/generation/targets.ts";
import { AllowlistIndex } from "../../../rules/matching/allowlist-index.ts";
import { withCompletionIndex } from "../../../rules/workload/controller-fields.ts";
import { readCustomResource } from "../../../rules/workload/custom/read.ts";
import { readLiveWorkload } from "../../../rules/workload/read.ts";
import { describeWorkload } from "../../../rules/workload/workload.ts";
import { podKind } from "../../../schemas/kubernetes/workload.ts";
import { claims, customResource, customResources } from "../../support/custom-resources.ts";
import { allowlist, controllerFor, meshed, meshInit, now, pod } from "../../support/objects.ts";
import { clusterPolicy, constraint } from "../../support/policy-engines.ts";

const { spec } = pod();
const template = { spec };
const kinds = customResources(spec);
const profile = "standard";
const read = (resource) => readCustomResource(resource).value;
const workloadsIn = (resource) => read(resource).templates.map(({ workload }) => workload);
const other = (fields) => customResource("example.com/v1", "Thing", fields);

/** Whether what `generate` writes for a resource admits a pod, as the webhook reads that. */
function admits(resource, made) {
  const targets = targetsAmong(
    workloadsIn(resource).map((workload) => ({ workload, profile })),
    [],
  );
  const allowlists = new AllowlistIndex(coverWorkloads(withFreeFields(targets, [], false), []));
  return decide(readLiveWorkload(podKind, made), { profile, allowlists }, now).allowed;
}

const gates = (...types) => ({ readinessGates: types.map((conditionType) => ({ conditionType })) });
const [inPlace, ready] = [gates("InPlaceUpdateReady", "KruisePodReady"), gates("KruisePodReady")];
const ownedBy = (apiVersion, kind, name, metadata) => ({
  ...metadata,
  ownerReferences: [{ apiVersion, kind, name, uid: "1", controller: true }],
});
const claimed = (claimName) => ({ volumes: [{ name: "data", persistentVolumeClaim: { claimName } }] });

const madeBy = {
  CloneSet: inPlace,
  "DaemonSet.apps.kruise.io": inPlace,
  "StatefulSet.apps.kruise.io": {
    ...ready,
    ...claimed("data-agent-0"),
    hostname: "agent-0",
    subdomain: "agent",
    metadata: ownedBy("apps.kruise.io/v1beta1", "StatefulSet", "agent", { name: "agent-0" }),
  },
  BroadcastJob: ready,
  AdvancedCronJob: ready,
  ScaledJob: { restartPolicy: "OnFailure" },
  JobSet: {
    restartPolicy: "OnFailure",
    containers: spec.containers.map(withCompletionIndex),
    hostname: "agent-w-0-3",
    subdomain: "agent",
    metadata: ownedBy("batch/v1", "Job", "agent-w-0", {
      annotations: { "batch.kubernetes.io/job-completion-index": "3" },
    }),
  },
};

test.each(Object.keys(kinds))("the allowlist for a %s admits the pod that it makes, and no other", (kind) => {
  expect(read(kinds[kind])).toMatchObject({
    isPassedOver: false,
    templates: [{ workload: { kind, name: "agent", namespace: "tools" } }],
  });
  expect(admits(kinds[kind], pod(madeBy[kind]))).toBe(true);
  expect(admits(kinds[kind], pod({ ...madeBy[kind], hostIPC: true }))).toBe(false);
});

test("a CloneSet's claims have another name in each pod", () => {
  const resource = { ...kinds.CloneSet, spec: { template, volumeClaimTemplates: claims } };
  const made = pod({ ...inPlace, ...claimed("data-agent-x7k2p") });
  expect(workloadsIn(resource)[0].custom.varying).toEqual([["volumes", "data", "persistentVolumeClaim", "claimName"]]);
  expect(admits(resource, made)).toBe(true);
});

test("a SidecarSet is read as its containers are once they are injected", () => {
  const initContainers = [{ ...meshInit, podInjectPolicy: "BeforeAppContainer" }];
  const resource = customResource(
    "apps.kruise.io/v1alpha1",
    "SidecarSet",
    { selector: {}, namespace: "tools", initContainers },
    { namespace: undefined },
  );
  const made = meshed({ sidecar: { env: [{ name: "IS_INJECTED", value: "true" }] } });
  expect(workloadsIn(resource)).toMatchObject([{ namespace: "tools", custom: { isSidecar: true, mayDiffer: false } }]);
  expect(admits(resource, made)).toBe(true);
});

test("several templates are told apart by their place", () => {
  const resource = other({ head: { template }, workers: [{ template }] });
  expect(workloadsIn(resource).map(describeWorkload)).toEqual([
    "Thing tools/agent (spec.head.template.spec)",
    "Thing tools/agent (spec.workers[0].template.spec)",
  ]);
});

test("a wrapped workload keeps its namespace, and a Knative container needs no name", () => {
  const manifest = controllerFor("Deployment", pod({ metadata: { namespace: "inner" } }));
  const knative = customResources({ containers: [{ image: "a" }], timeoutSeconds: 5 })["Service.serving.knative.dev"];
  expect(workloadsIn(other({ manifest }))[0].namespace).toBe("inner");
  expect(workloadsIn(other({ manifest: pod({ metadata: { namespace: "$NS" } }) }))[0].namespace).toBe("tools");
  expect(workloadsIn(knative)[0].spec).toEqual({ containers: [{ name: "user-container", image: "a" }] });
});

const pattern = clusterPolicy({ validate: { pattern: { spec } } });

test.each([
  ["containers that an operator adds to its own", customResource("monitoring.coreos.com/v1", "Prometheus", spec)],
  ["the same, wrapped", other({ manifest: customResource("monitoring.coreos.com/v1", "Prometheus", spec) })],
  ["a template without images", other({ podTemplate: { spec: { containers: [{ name: "main" }] } } })],
  ["a list of containers amid other settings", other({ tuning: { ...spec, updateMode: "Auto" } })],
  ["a list of containers of another shape", other({ job: { hostPID: "yes", containers: spec.containers } })],
  ["a status", { ...other({}), status: { template } }],
  ["a Kyverno pattern", pattern],
  ["a Gatekeeper constraint", constraint({}, { parameters: template })],
  ["a wrapped policy or allowlist", other({ manifests: [pattern, allowlist()] })],
  [
    "a schema's default",
    other({
      crd: { apiVersion: "apiextensions.k8s.io/v1", kind: "CustomResourceDefinition", spec: { default: template } },
    }),
  ],
])("%s is no template, and is passed over", (_, resource) => {
  expect(read(resource)).toMatchObject({ templates: [], isPassedOver: true });
});

test("a patch beside a template is not applied, so the resource is named as well as read", () => {
  const topology = { subsets: [{ patch: { spec: { hostIPC: true } } }] };
  const resource = { ...kinds.UnitedDeployment, spec: { ...kinds.UnitedDeployment.spec, topology } };
  expect(read(resource)).toMatchObject({ templates: [{}], isPassedOver: true });
});

test.each([
  [customResources({ ...spec, hostPID: "yes" }).JobSet, "spec.replicatedJobs[0].template.spec.template.spec.hostPID"],
  [{ ...kinds.Rollout, spec: { template: { spec, metadata: { labels: [] } } } }, "spec.template.metadata.labels"],
  [{ ...kinds.CloneSet, spec: { template, volumeClaimTemplates: [{}] } }, "spec.volumeClaimTemplates[0].metadata"],
  [{ ...kinds.Rollout, spec: { template: {} } }, "spec.template.spec"],
])("a fault is named at the resource's own field: case %#", (resource, field) => {
  expect(readCustomResource(resource).fieldErrors.map(({ path }) => formatField(path))).toEqual([field]);
});

const privileged = { securityContext: { privileged: true } };

test.each([
  ["spec.listener.spec.hostPID", { listener: { spec: { hostPID: true, hostIPC: false } } }],
  ["spec.worker.volumes[0].hostPath", { worker: { volumes: [{ name: "root", hostPath: { path: "/" } }] } }],
  ["spec.autoscaler.securityContext.privileged", { autoscaler: privileged }],
  ["spec.step.container.capabilities", { step: { container: { capabilities: { add: ["SYS_ADMIN"] } } } }],
  ["spec.template.spec.dind.securityContext.privileged", { template: { spec: { ...spec, dind: privileged } } }],
  [
    "spec.a.template.metadata.labels",
    { a: { template: { spec: { containers: spec.containers }, metadata: { labels: [] } } } },
  ],
  ["spec.a.spec.hostPID", { a: { spec: { ...spec, hostPID: "$HOST" } } }],
])("a template that was read does not hide %s", (field, fields) => {
  const reading = read(other({ template, ...fields }));
  expect(reading).toMatchObject({ templates: [{}], isPassedOver: true, hidesPods: true, unreadFields: [field] });
});

test("settings that give no privilege leave a resource wholly read", () => {
  const securityContext = {
    privileged: false,
    capabilities: { drop: ["ALL"] },
    seccompProfile: { type: "RuntimeDefault" },
  };
  expect(read(other({ template, hostNetwork: false, helper: { securityContext } })).isPassedOver).toBe(false);
});

test.each([
  [false, customResource("monitoring.coreos.com/v1", "ServiceMonitor", { endpoints: [{ port: "web" }] })],
  [false, customResource("cert-manager.io/v1", "Certificate", { secretName: "tls" })],
  [false, pattern],
  [true, customResource("monitoring.coreos.com/v1", "Prometheus", {})],
  [true, customResource("argoproj.io/v1alpha1", "Rollout", {})],
  [true, other({ image: "r.io/a:1" })],
])("whether what is passed over may make pods is %s: case %#", (hidesPods, resource) => {
  expect(read(resource)).toMatchObject({ isPassedOver: true, hidesPods });
});
