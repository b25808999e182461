import { type Draft, type Resource, resources } from "../../../clients/kubernetes/resources.ts";
import type { ClusterAgentConfig } from "../../../schemas/agent-config.ts";
import { gkeGroup, managedByLabel } from "../../../schemas/markers.ts";

const read = ["get", "list", "watch"];

/** The agent's account, with all that it may do: its two resources, and Secrets and Leases in its own namespace. */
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
  ];
  const ownRules = [
    { apiGroups: [""], resources: ["secrets"], verbs: [...read, "create", "update", "delete"] },
    { apiGroups: ["coordination.k8s.io"], resources: ["leases"], verbs: [...read, "create", "patch", "delete"] },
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
