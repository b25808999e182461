import {
  advancedDaemonSet,
  advancedStatefulSet,
  analysisJob,
  broadcastJob,
  type Controller,
  cloneSet,
  jobSet,
  knative,
  plain,
  scaledJob,
  sidecarSet,
} from "./controllers.ts";

/** A custom kind whose controller we know. */
export interface CustomKind {
  group: string;
  kind: string;
  /** Its operator's user, in a default installation. */
  operator?: string;
  /** Where it may have templates, and what makes pods of each. `*` is each item of a list. */
  templates: Record<string, Controller>;
  /** Where it may have patches for those. */
  patches?: string;
  /** It is no fault for one to have no template. */
  mayHaveNone?: boolean;
  /** It can make pods later while it has none now, so a cluster's pods do not tell all. */
  isReadLive?: boolean;
}

function project(group: string, account: string, kinds: Record<string, Omit<CustomKind, "group" | "kind">>) {
  const operator = `system:serviceaccount:${account}`;
  return Object.entries(kinds).map(([kind, row]): CustomKind => ({ group, kind, operator, ...row }));
}

const live = (controller: Controller) => ({ templates: { "spec.template": controller }, isReadLive: true });
const analysis = { templates: { "spec.metrics.*.provider.job.spec.template": analysisJob }, mayHaveNone: true };

export const customKinds: readonly CustomKind[] = [
  ...project("argoproj.io", "argo-rollouts:argo-rollouts", {
    Rollout: live(plain),
    Experiment: { templates: { "spec.templates.*.template": plain } },
    AnalysisTemplate: { ...analysis, isReadLive: true },
    ClusterAnalysisTemplate: analysis,
    AnalysisRun: analysis,
  }),
  ...project("apps.kruise.io", "kruise-system:kruise-manager", {
    CloneSet: live(cloneSet),
    StatefulSet: live(advancedStatefulSet),
    DaemonSet: live(advancedDaemonSet),
    BroadcastJob: live(broadcastJob),
    AdvancedCronJob: {
      templates: {
        "spec.template.jobTemplate.spec.template": plain,
        "spec.template.broadcastJobTemplate.spec.template": broadcastJob,
      },
      isReadLive: true,
    },
    UnitedDeployment: {
      templates: {
        "spec.template.deploymentTemplate.spec.template": plain,
        "spec.template.statefulSetTemplate.spec.template": { isStateful: true },
        "spec.template.advancedStatefulSetTemplate.spec.template": advancedStatefulSet,
        "spec.template.cloneSetTemplate.spec.template": cloneSet,
      },
      patches: "spec.topology.subsets.*.patch.spec",
    },
    // Like a Pod, it is its own template.
    SidecarSet: { templates: { "": sidecarSet }, isReadLive: true },
  }),
  ...project("keda.sh", "keda:keda-operator", {
    ScaledJob: { templates: { "spec.jobTargetRef.template": scaledJob }, isReadLive: true },
  }),
  ...project("jobset.x-k8s.io", "jobset-system:jobset-controller-manager", {
    JobSet: { templates: { "spec.replicatedJobs.*.template.spec.template": jobSet } },
  }),
  ...project("serving.knative.dev", "knative-serving:controller", {
    Service: { templates: { "spec.template": knative } },
    Configuration: { templates: { "spec.template": knative } },
  }),
];
