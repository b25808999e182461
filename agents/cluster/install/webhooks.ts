import type { Draft } from "../../../clients/kubernetes/resources.ts";
import { namespaceOverrides } from "../../../rules/admission/enforcement.ts";
import { agentUser, type ClusterAgentConfig } from "../../../schemas/agent-config.ts";
import { gkeGroup, managedByLabel } from "../../../schemas/markers.ts";
import { workloadKinds } from "../../../schemas/workload.ts";

export const webhookConfigurationName = "hallpass";

/** How the API server reaches admission. */
export interface WebhookTarget {
  url: string;
  caBundle: string;
}

type Config = Pick<ClusterAgentConfig, "enforcement" | "namespace" | "serviceAccount">;

const operations = ["CREATE", "UPDATE"];

const workloadRules = [
  ...workloadKinds.map(({ group, resource }) => ({
    apiGroups: [group],
    apiVersions: ["v1"],
    resources: [resource],
    operations,
  })),
  { apiGroups: [""], apiVersions: ["v1"], resources: ["pods/ephemeralcontainers"], operations: ["UPDATE"] },
];

export function webhookConfiguration(webhooks: object[]): Draft {
  return { metadata: { name: webhookConfigurationName, labels: { [managedByLabel]: "hallpass" } }, webhooks };
}

/** Refuses WorkloadAllowlist objects from anyone but the agent, whose own writes do not wait for it. */
export function allowlistWebhook(config: Config, target: WebhookTarget): object {
  return {
    ...webhook("allowlists", "Fail", target),
    rules: [{ apiGroups: [gkeGroup], apiVersions: ["v1"], resources: ["workloadallowlists"], operations }],
    matchConditions: [
      { name: "not-the-agent", expression: `request.userInfo.username != ${JSON.stringify(agentUser(config))}` },
    ],
  };
}

/** One webhook that fails closed, for the enforced namespaces, and one that fails open, for the others. */
export function workloadWebhooks({ enforcement, namespace }: Config, target: WebhookTarget): object[] {
  const overrides = [...namespaceOverrides(enforcement)].filter(([name]) => name !== namespace);
  return [true, false].flatMap((enforces) => {
    const named = (inside: boolean) =>
      overrides.filter(([, { mode }]) => ((mode === "enforce") === enforces) === inside).map(([name]) => name);
    const isDefault = (enforcement.mode === "enforce") === enforces;
    const values = isDefault ? [namespace, ...named(false)] : named(true);
    if (values.length === 0) return [];
    return {
      ...(enforces ? webhook("enforce", "Fail", target) : webhook("observe", "Ignore", target)),
      rules: workloadRules,
      // The API server sets this label itself, so no one can relabel a namespace out of enforcement.
      namespaceSelector: {
        matchExpressions: [{ key: "kubernetes.io/metadata.name", operator: isDefault ? "NotIn" : "In", values }],
      },
    };
  });
}

function webhook(name: string, failurePolicy: "Fail" | "Ignore", clientConfig: WebhookTarget) {
  return {
    name: `${name}.hallpass.io`,
    clientConfig,
    failurePolicy,
    sideEffects: "None",
    admissionReviewVersions: ["v1"],
    timeoutSeconds: failurePolicy === "Fail" ? 10 : 3,
  };
}
