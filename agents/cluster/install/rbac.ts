import { type Draft, type Resource, resources } from "../../../clients/kubernetes/resources.ts";
import type { ClusterAgentConfig } from "../../../schemas/agent-config.ts";
import { gkeGroup, managedByLabel } from "../../../schemas/markers.ts";
import { workloadKinds } from "../../../schemas/workload.ts";
import { webhookConfigurationName } from "./webhooks.ts";

const read = ["get", "list", "watch"];

/** The agent's account, with all that it may do: its two resources, its webhooks, and its own namespace's Secrets and Leases. */
export function agentAccess({
  namespace,
  serviceAccount,
}: Pick<ClusterAgentConfig, "namespace" | "serviceAccount">): [Resource, Draft][] {
  const metadata = { name: serviceAccount, labels: { [managedByLabel]: "hallpass" } };
  const binding = (kind: string) => ({
    metadata,
    roleRef: { apiGroup: "rbac.authorization.k8s.io", kind, name: serviceAccount },
    subjects: [{ kind: "ServiceAccount", namespace, name: serviceAccount }],
  });
  const clusterRules = [
    { apiGroups: [gkeGroup], resources: ["workloadallowlists"], verbs: [...read, "create", "update", "delete"] },
    { apiGroups: [gkeGroup], resources: ["allowlistsynchronizers"], verbs: read },
    { apiGroups: [gkeGroup], resources: ["allowlistsynchronizers/status"], verbs: ["update"] },
    {
      apiGroups: ["admissionregistration.k8s.io"],
      resources: ["validatingwebhookconfigurations"],
      resourceNames: [webhookConfigurationName],
      verbs: [...read, "update"],
    },
    // A connection's review needs the pod, and a pod's denial is explained by its controller's template.
    ...workloadKinds.map(({ group, resource }) => ({
      apiGroups: [group],
      resources: [resource],
      verbs: resource === "pods" ? read : ["get"],
    })),
  ];
  const ownRules = [
    { apiGroups: [""], resources: ["secrets"], verbs: [...read, "create", "update", "delete"] },
    {
      apiGroups: ["coordination.k8s.io"],
      resources: ["leases"],
      verbs: [...read, "create", "update", "patch", "delete"],
    },
  ];
  return [
    [{ ...resources.serviceAccounts, namespace }, { metadata }],
    [resources.clusterRoles, { metadata, rules: clusterRules }],
    [resources.clusterRoleBindings, binding("ClusterRole")],
    [
      { ...resources.roles, namespace },
      { metadata, rules: ownRules },
    ],
    [{ ...resources.roleBindings, namespace }, binding("Role")],
  ];
}
