import { type Draft, type Resource, resources } from "../../../clients/kubernetes/resources.ts";
import { isMemberOf } from "../../../rules/admission/filter.ts";
import type { AuthorizerSettings, ClusterAgentConfig } from "../../../schemas/config/agent-config.ts";
import { authorizerRoutes, machineGroup } from "../../../schemas/kubernetes/machines.ts";
import { authorizerAccess } from "./rbac.ts";
import { webhook, webhookConfiguration } from "./webhooks.ts";

/** The API server's `--authorization-config`. `connection` is where it will find the file that `authorizerConnection` gives. */
export function authorizationConfiguration(connection: string): object {
  const webhook = {
    timeout: "3s",
    // A deleted Machine keeps its rights for no longer than this.
    authorizedTTL: "3s",
    unauthorizedTTL: "1s",
    subjectAccessReviewVersion: "v1",
    matchConditionSubjectAccessReviewVersion: "v1",
    matchConditions: [{ expression: `has(request.groups) && '${machineGroup}' in request.groups` }],
    failurePolicy: "Deny",
    connectionInfo: { type: "KubeConfigFile", kubeConfigFile: connection },
  };
  return {
    apiVersion: "apiserver.config.k8s.io/v1beta1",
    kind: "AuthorizationConfiguration",
    // It comes first, so that no role that is bound to everyone can add to an agent's rights.
    authorizers: [
      { type: "Webhook", name: "hallpass", webhook },
      { type: "Node", name: "node" },
      { type: "RBAC", name: "rbac" },
    ],
  };
}

export function authorizerConnection(url: string, ca: string): object {
  const [name, server] = ["hallpass", new URL(authorizerRoutes.authorize, url).href];
  return {
    apiVersion: "v1",
    kind: "Config",
    clusters: [{ name, cluster: { server, "certificate-authority-data": Buffer.from(ca).toString("base64") } }],
    users: [{ name, user: {} }],
    contexts: [{ name, context: { cluster: name, user: name } }],
    "current-context": name,
  };
}

/** The webhook comes first, since until it has its rights the authorizer allows nothing. */
export function authorizerObjects(
  config: Pick<ClusterAgentConfig, "namespace" | "serviceAccount">,
  settings: AuthorizerSettings,
  ca: string,
): [Resource, Draft][] {
  const target = {
    url: new URL(authorizerRoutes.confine, settings.url).href,
    caBundle: Buffer.from(ca).toString("base64"),
  };
  const operations = ["CREATE", "UPDATE"];
  const confining = {
    ...webhook("machines", "Fail", target),
    rules: [
      { apiGroups: [""], apiVersions: ["v1"], resources: ["nodes", "nodes/status"], operations },
      { apiGroups: ["coordination.k8s.io"], apiVersions: ["v1"], resources: ["leases"], operations },
    ],
    matchConditions: [{ name: "a-node-agent", expression: isMemberOf([machineGroup]) }],
  };
  return [
    [resources.webhooks, webhookConfiguration("hallpass-machines", [confining])],
    ...authorizerAccess(config, settings.machines),
  ];
}
