import type { LabelSelector } from "../../schemas/documents/tracing-policy.ts";
import { matchingAllowlistLabel } from "../../schemas/kubernetes/markers.ts";
import type { Container, Owner, PodSpec, Volume } from "../../schemas/kubernetes/workload.ts";
import { printable } from "../text/printable.ts";
import { defaultRedactor, type Redactor } from "../text/redaction.ts";

/** A Pod, or a controller seen as the Pods that it will make. */
export interface Workload {
  kind: string;
  name: string;
  /** A manifest may leave the namespace to whoever applies it. */
  namespace: string | undefined;
  labels: Readonly<Record<string, string>>;
  annotations: Readonly<Record<string, string>>;
  spec: PodSpec;
  /** The controller of a live object. */
  owner?: Pick<Owner, "kind" | "name">;
  /** Variables that the cluster adds to pods, which an allowlist need not list. */
  injectedEnv?: ReadonlySet<string>;
  /** What must not be shown of it, where the configuration adds to what looks like a credential. */
  redactor?: Redactor;
  /** Set for a template in a custom resource. Admission sees only what is made from that. */
  custom?: CustomTemplate;
}

interface CustomTemplate {
  /** Where the resource has the pod's spec. */
  path: string;
  /** Whether it has other templates too. */
  hasSiblings: boolean;
  /** The user that makes its pods in a default installation, if that is known. */
  operator: string | undefined;
  /** Whether a pod can have something that is not here. */
  mayDiffer: boolean;
  /** Its containers are added to others' pods, so only sidecar allowlists can cover them. */
  isSidecar: boolean;
  /** It limits the namespaces of those pods. */
  namespaceSelector?: LabelSelector;
  /** The pinned fields that have another value in each pod. */
  varying: string[][];
}

export const containerLists = ["initContainers", "containers", "ephemeralContainers"] as const;
type ContainerList = (typeof containerLists)[number];

export const hostNamespaces = ["hostIPC", "hostNetwork", "hostPID"] as const;

/** Collects what `visit` returns for each regular, init and ephemeral container. */
export function fromContainers<T>(spec: PodSpec, visit: (container: Container, list: ContainerList) => T[]): T[] {
  const results: T[] = [];
  for (const list of containerLists) {
    for (const container of spec[list] ?? []) for (const result of visit(container, list)) results.push(result);
  }
  return results;
}

export function mapContainers(spec: PodSpec, change: (container: Container) => Container): PodSpec {
  return {
    ...spec,
    initContainers: spec.initContainers?.map(change),
    containers: spec.containers.map(change),
    ephemeralContainers: spec.ephemeralContainers?.map(change),
  };
}

export function containerField(list: ContainerList, { name }: { name: string }): string {
  return `${list}[${printable(name)}]`;
}

/** The API server allows one source per volume, and makes a volume with none an emptyDir. */
export function volumeTypes(volume: Volume): string[] {
  const types: string[] = [];
  for (const key in volume) if (key !== "name" && volume[key] !== undefined && volume[key] !== null) types.push(key);
  return types.length > 0 ? types : ["emptyDir"];
}

/** Where kubectl puts a workload that names no namespace, unless its context says otherwise. */
export function namespaceOf(workload: Workload): string {
  return workload.namespace ?? "default";
}

export function serviceAccountOf({ spec }: Workload): string {
  return spec.serviceAccountName || spec.serviceAccount || "default";
}

export function redactorOf({ redactor }: Workload): Redactor {
  return redactor ?? defaultRedactor;
}

/** `DaemonSet monitoring/log-shipper` */
export function describeWorkload({
  kind,
  namespace,
  name,
  custom,
}: Pick<Workload, "kind" | "namespace" | "name" | "custom">): string {
  const template = custom?.hasSiblings ? ` (${custom.path})` : "";
  return printable(`${kind} ${namespace ? `${namespace}/` : ""}${name || "(no name)"}${template}`, 400);
}

/** The allowlist that a pod asks for by its label, if it does. */
export function requestedAllowlist({ labels }: Workload): string | undefined {
  return labels[matchingAllowlistLabel] || undefined;
}
