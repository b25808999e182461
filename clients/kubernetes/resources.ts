import * as z from "zod";
import { gkeApiVersion } from "../../schemas/kubernetes/markers.ts";
import type { WorkloadKind } from "../../schemas/kubernetes/workload.ts";

export interface Resource {
  apiVersion: string;
  kind: string;
  plural: string;
  namespace?: string;
}

function resource(apiVersion: string, kind: string): Resource {
  return { apiVersion, kind, plural: `${kind.toLowerCase()}s` };
}

const admissionRegistration = "admissionregistration.k8s.io/v1";
const rbac = "rbac.authorization.k8s.io/v1";

export const resources = {
  allowlists: resource(gkeApiVersion, "WorkloadAllowlist"),
  synchronizers: resource(gkeApiVersion, "AllowlistSynchronizer"),
  secrets: resource("v1", "Secret"),
  configMaps: resource("v1", "ConfigMap"),
  nodes: resource("v1", "Node"),
  tokenReviews: resource("authentication.k8s.io/v1", "TokenReview"),
  signingRequests: resource("certificates.k8s.io/v1", "CertificateSigningRequest"),
  leases: resource("coordination.k8s.io/v1", "Lease"),
  namespaces: resource("v1", "Namespace"),
  serviceAccounts: resource("v1", "ServiceAccount"),
  deployments: resource("apps/v1", "Deployment"),
  daemonSets: resource("apps/v1", "DaemonSet"),
  crds: resource("apiextensions.k8s.io/v1", "CustomResourceDefinition"),
  webhooks: resource(admissionRegistration, "ValidatingWebhookConfiguration"),
  policies: { ...resource(admissionRegistration, "ValidatingAdmissionPolicy"), plural: "validatingadmissionpolicies" },
  policyBindings: resource(admissionRegistration, "ValidatingAdmissionPolicyBinding"),
  roles: resource(rbac, "Role"),
  roleBindings: resource(rbac, "RoleBinding"),
  clusterRoles: resource(rbac, "ClusterRole"),
  clusterRoleBindings: resource(rbac, "ClusterRoleBinding"),
};

export const machineResources = {
  gardener: resource("machine.sapcloud.io/v1alpha1", "Machine"),
  "cluster-api": resource("cluster.x-k8s.io/v1beta1", "Machine"),
};

export function resourceOfKind({ group, kind, resource }: WorkloadKind, namespace?: string): Resource {
  return { apiVersion: group ? `${group}/v1` : "v1", kind, plural: resource, namespace };
}

export function pathOf({ apiVersion, plural, namespace }: Resource, name?: string): string {
  const scope = namespace ? `/namespaces/${encodeURIComponent(namespace)}` : "";
  const collection = `/${apiVersion.includes("/") ? "apis" : "api"}/${apiVersion}${scope}/${plural}`;
  return name === undefined ? collection : `${collection}/${encodeURIComponent(name)}`;
}

const strings = z.record(z.string(), z.string()).optional();

export const liveObject = z.looseObject({
  metadata: z.looseObject({
    name: z.string(),
    namespace: z.string().optional(),
    resourceVersion: z.string().default("0"),
    labels: strings,
    annotations: strings,
  }),
});
export type LiveObject = z.infer<typeof liveObject>;

/** An object to write. Its `apiVersion` and `kind` come from its resource. */
export interface Draft {
  metadata: { name: string; labels?: Record<string, string>; annotations?: Record<string, string> };
  [field: string]: unknown;
}

/** Within one resource, the API server's versions are integers that rise with each write. */
export function isAtLeast(version: string, other: string): boolean {
  return version.length === other.length ? version >= other : version.length > other.length;
}

/** A Lease that someone else has edited may lack either. */
export const leaseSpec = z
  .object({ holderIdentity: z.string().catch(""), leaseDurationSeconds: z.number().catch(10) })
  .catch({ holderIdentity: "", leaseDurationSeconds: 10 });

/** A time as a Lease has it. */
export function microTime(time: number): string {
  return new Date(time).toISOString().replace("Z", "000Z");
}

/** A field selector. */
export const unfinishedPods = "status.phase!=Succeeded,status.phase!=Failed";

/** As a file for `kubectl apply` has it. */
export function manifestOf({ apiVersion, kind, namespace }: Resource, draft: Draft): object {
  return { apiVersion, kind, ...draft, metadata: { ...draft.metadata, namespace } };
}
