// Well-known kinds that make pods, and whose templates are not read from a cluster. Each is listed under its group.

type KindsByGroup = ReadonlyMap<string, readonly string[]>;

const byGroup = (table: Record<string, string>): KindsByGroup =>
  new Map(Object.entries(table).map(([group, kinds]) => [group, kinds.split(" ")]));

/** These can make a pod later, while no built-in workload in the cluster shows it. */
export const laterPodMakers = byGroup({
  "actions.github.com": "AutoscalingRunnerSet",
  "actions.summerwind.dev": "RunnerDeployment",
  "agones.dev": "Fleet",
  "apps.openshift.io": "DeploymentConfig",
  "argoproj.io": "ClusterAnalysisTemplate ClusterWorkflowTemplate CronWorkflow Workflow WorkflowTemplate",
  "batch.volcano.sh": "CronJob Job",
  "build.openshift.io": "BuildConfig",
  "flink.apache.org": "FlinkDeployment",
  "kubeflow.org": "MPIJob PyTorchJob TFJob",
  "kubevirt.io": "VirtualMachine",
  "ray.io": "RayCluster RayJob RayService",
  "sparkoperator.k8s.io": "ScheduledSparkApplication SparkApplication",
  "tekton.dev": "Pipeline PipelineRun Task TaskRun",
  "upgrade.cattle.io": "Plan",
});

/** In a cluster these show in the workloads that they keep running. Their manifests need not name a container. */
const standingPodMakers = byGroup({
  "agent.k8s.elastic.co": "Agent",
  "beat.k8s.elastic.co": "Beat",
  "ceph.rook.io": "CephCluster",
  "datadoghq.com": "DatadogAgent",
  "elasticsearch.k8s.elastic.co": "Elasticsearch",
  "helm.toolkit.fluxcd.io": "HelmRelease",
  "kafka.strimzi.io": "Kafka KafkaConnect",
  "monitoring.coreos.com": "Alertmanager Prometheus PrometheusAgent ThanosRuler",
  "nvidia.com": "ClusterPolicy",
  "opentelemetry.io": "OpenTelemetryCollector",
  "operator.tigera.io": "Installation",
  "postgresql.cnpg.io": "Cluster",
});

export function isPodMaker(group: string, kind: string): boolean {
  return [laterPodMakers, standingPodMakers].some((table) => table.get(group)?.includes(kind));
}
