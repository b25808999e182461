import type { ClusterAgentConfig } from "../../schemas/config/agent-config.ts";
import { HallpassError } from "../../schemas/errors.ts";
import type { AdmissionRequest } from "../../schemas/kubernetes/admission-review.ts";
import { gkeGroup } from "../../schemas/kubernetes/markers.ts";
import { type Owner, type WorkloadKind, workloadKinds } from "../../schemas/kubernetes/workload.ts";
import { type EnforcementLevel, enforcementLevelByNamespace } from "../admission/enforcement.ts";
import { isBuiltInController } from "../holders/controllers.ts";
import type { MayUse } from "../holders/holders.ts";
import type { AllowlistIndex, Policy } from "../matching/allowlist-index.ts";
import { Redactor } from "../text/redaction.ts";
import { uninjector } from "../workload/injected.ts";
import { readLiveWorkload } from "../workload/read.ts";
import type { Workload } from "../workload/workload.ts";

export type ReviewConfig = Pick<ClusterAgentConfig, "enforcement" | "namespace" | "serviceAccount">;
type LivePod = { metadata: { labels?: object; annotations?: object } };

/** All that a review reads. The verdict on a controller's pod comes from memory alone. */
export interface Lookups {
  allowlists(): AllowlistIndex;
  absence(name: string): string;
  /** A running pod. It may be left out if it needs no allowlist. */
  pod(namespace: string, name: string): Promise<Workload | undefined>;
  /** Any pod, as the API server has it now. */
  livePod(namespace: string, name: string): Promise<LivePod | undefined>;
  mayUse: MayUse;
  /** The pods and templates that take in a ConfigMap or a Secret, and need an allowlist of their own. */
  consumersOf(input: string): Workload[];
  /** The controllers in `kube-system` that people sent, as `KIND/NAME`. */
  enforced: { list(): readonly string[] };
  /** A controller's template, if it can be had quickly. It serves only to explain a denial. */
  template(namespace: string, owner: Owner): Promise<Workload | undefined>;
  now(): number;
}

export type RequestType = "exempt" | "allowlist" | "connection" | "input" | "binding" | "revision" | "workload";

/** One request, and the settings of its namespace. */
export interface Review extends EnforcementLevel {
  type: RequestType;
  request: AdmissionRequest;
  config: ReviewConfig;
  lookups: Lookups;
  /** Takes out what the cluster is known to inject. */
  uninject(workload: Workload): Workload;
  redactor: Redactor;
}

export function requestParser(config: ReviewConfig, lookups: Lookups): (request: AdmissionRequest) => Review {
  const levelOf = enforcementLevelByNamespace(config.enforcement);
  const uninject = uninjector(config.enforcement.injected);
  const redactor = new Redactor(config.enforcement.redact);
  return (request) => {
    const { profile, mode } = levelOf(request.namespace ?? "");
    return { type: typeOf(request, config.namespace), request, config, lookups, uninject, redactor, profile, mode };
  };
}

const typesByKind = new Map<string, RequestType>([
  ["ConfigMap", "input"],
  ["Secret", "input"],
  ["Binding", "binding"],
  ["ControllerRevision", "revision"],
]);

function typeOf({ operation, kind, subResource, namespace }: AdmissionRequest, ownNamespace: string): RequestType {
  if (operation === "DELETE") return "exempt";
  if (kind.group === gkeGroup && kind.kind === "WorkloadAllowlist") return "allowlist";
  if (namespace === ownNamespace) return "exempt";
  if (operation === "CONNECT") return "connection";
  if (kind.kind === "StatefulSet" && subResource === "status") return "revision";
  return typesByKind.get(kind.kind) ?? "workload";
}

const actions = new Map([
  ["PodExecOptions", "exec"],
  ["PodAttachOptions", "attach"],
  ["PodPortForwardOptions", "port-forward"],
  ["PodProxyOptions", "proxy"],
]);

export function actionOf({ kind, operation }: AdmissionRequest): string {
  return operation === "CONNECT" ? (actions.get(kind.kind) ?? "a connection") : operation.toLowerCase();
}

export function kindOf(request: AdmissionRequest): WorkloadKind {
  const kind = workloadKinds.find(({ group, kind }) => group === request.kind.group && kind === request.kind.kind);
  if (!kind) throw new HallpassError("invalid", `${request.kind.kind} is not a workload. Check the webhook's rules.`);
  return kind;
}

/** The namespace is the request's, whatever the object claims. */
export function workloadOf(object: unknown, { request, uninject, redactor }: Review): Workload {
  const workload = readLiveWorkload(kindOf(request), object);
  workload.namespace = request.namespace || workload.namespace;
  workload.redactor = redactor;
  if (workload.owner && !isOwnerCredible(workload.owner, request)) workload.owner = undefined;
  return uninject(workload);
}

/** Anyone can write an owner into what they send, and a hold serves a workload's own pods alone. */
function isOwnerCredible(owner: Pick<Owner, "kind">, { kind, operation, userInfo }: AdmissionRequest): boolean {
  if (isBuiltInController(userInfo?.username) || (kind.kind === "Pod" && operation !== "CREATE")) return true;
  // An operator makes its own pods, and is a holder.
  return !workloadKinds.some((it) => it.kind === owner.kind);
}

export function policyOf({ profile, lookups }: Review): Policy {
  return { profile, allowlists: lookups.allowlists() };
}
