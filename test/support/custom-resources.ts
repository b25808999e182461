export const claims = [{ metadata: { name: "data" }, spec: { accessModes: ["ReadWriteOnce"] } }];

export function customResource(apiVersion: string, kind: string, spec: object, metadata = {}) {
  return { apiVersion, kind, metadata: { name: "agent", namespace: "tools", ...metadata }, spec };
}

/** One of each kind that has a pod template, around the same pod's spec. */
export function customResources(spec) {
  const template = { metadata: { labels: { app: "agent" } }, spec };
  const job = { spec: { template } };
  const argo = (kind, fields) => customResource("argoproj.io/v1alpha1", kind, fields);
  const kruise = (kind, fields) => customResource("apps.kruise.io/v1alpha1", kind, fields);
  return {
    Rollout: argo("Rollout", { replicas: 0, template }),
    Experiment: argo("Experiment", { templates: [{ name: "canary", template }] }),
    AnalysisTemplate: argo("AnalysisTemplate", { metrics: [{ provider: { web: {} } }, { provider: { job } }] }),
    CloneSet: kruise("CloneSet", { template }),
    "StatefulSet.apps.kruise.io": kruise("StatefulSet", { template, volumeClaimTemplates: claims }),
    "DaemonSet.apps.kruise.io": kruise("DaemonSet", {
      template,
      updateStrategy: { rollingUpdate: { rollingUpdateType: "InPlaceIfPossible" } },
    }),
    BroadcastJob: kruise("BroadcastJob", { template }),
    AdvancedCronJob: kruise("AdvancedCronJob", { template: { broadcastJobTemplate: job } }),
    UnitedDeployment: kruise("UnitedDeployment", { template: { deploymentTemplate: job } }),
    ScaledJob: customResource("keda.sh/v1alpha1", "ScaledJob", { jobTargetRef: { template } }),
    JobSet: customResource("jobset.x-k8s.io/v1alpha2", "JobSet", { replicatedJobs: [{ name: "w", template: job }] }),
    "Service.serving.knative.dev": customResource("serving.knative.dev/v1", "Service", { template }),
    RayCluster: customResource("ray.io/v1", "RayCluster", { headGroupSpec: { template } }),
    Runner: customResource("example.com/v1", "Runner", { podSpec: spec }),
  };
}
