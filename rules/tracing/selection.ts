import type { LabelSelector, PolicySpec } from "../../schemas/documents/tracing-policy.ts";
import { isQualifiedName } from "../../schemas/names.ts";
import type { FieldErrors } from "../documents/problems.ts";
import { quoted } from "../text/printable.ts";
import { matchesSelector } from "../workload/label-selector.ts";

/** Which processes a policy is about. */
export interface Selection {
  host: boolean;
  /** Absent if it selects no pod. */
  pods?: { namespace: string | undefined; pod: LabelSelector; container: LabelSelector };
}

type Selectors = Pick<PolicySpec, "hostSelector" | "podSelector" | "containerSelector">;

const everything: LabelSelector = { matchLabels: {}, matchExpressions: [] };
const namespaceLabel = "k8s:io.kubernetes.pod.namespace";
const containerKeys = ["name", "repo"];

/** `namespace` is that of a namespaced policy. */
export function readSelection(selectors: Selectors, namespace: string | undefined, errors: FieldErrors): Selection {
  const { hostSelector, podSelector, containerSelector } = selectors;
  if (hostSelector && namespace)
    errors
      .at("hostSelector")
      .refuse("a namespaced policy may not select the host", "Remove it, or use a TracingPolicy.");
  else if (Object.keys(hostSelector ?? {}).length > 0)
    errors.at("hostSelector").refuse("hosts cannot be chosen by their labels", "Write {} for the host, or null.");
  checkSelector(podSelector, errors.at("podSelector"), podKeyFault);
  checkSelector(containerSelector, errors.at("containerSelector"), containerKeyFault);

  const selection = selectionOf(selectors, namespace);
  const [ours, tetragons] = [selection, selectionOf(withoutNulls(selectors), namespace)].map(describeSelection);
  if (!selection.host && !selection.pods)
    errors.warn("the policy selects nothing", "Remove the selector that is null, or write {}.");
  if (ours !== tetragons)
    errors.warn(
      `it selects ${ours}, where Tetragon, to which null means omitted, would select ${tetragons}`,
      "To have both agree, write no null.",
    );
  return selection;
}

function selectionOf(
  { hostSelector, podSelector, containerSelector }: Selectors,
  namespace: string | undefined,
): Selection {
  const namesNoPods = podSelector === undefined && containerSelector === undefined;
  const host = !namespace && (hostSelector === undefined ? namesNoPods : hostSelector !== null);
  if (podSelector === null || containerSelector === null || (hostSelector && namesNoPods)) return { host };
  return { host, pods: { namespace, pod: podSelector ?? everything, container: containerSelector ?? everything } };
}

function withoutNulls({ hostSelector, podSelector, containerSelector }: Selectors): Selectors {
  return {
    hostSelector: hostSelector ?? undefined,
    podSelector: podSelector ?? undefined,
    containerSelector: containerSelector ?? undefined,
  };
}

export function breadthOf({ host, pods }: Selection): { host: boolean; pods: "none" | "some" | "all" } {
  const isAll = pods && !pods.namespace && isEverything(pods.pod) && isEverything(pods.container);
  return { host, pods: isAll ? "all" : pods ? "some" : "none" };
}

export function describeSelection(selection: Selection): string {
  const { host, pods } = breadthOf(selection);
  const namespace = selection.pods?.namespace;
  const which = namespace
    ? `${breadthOf({ host, pods: selection.pods && { ...selection.pods, namespace: undefined } }).pods} pods in ${namespace}`
    : `${pods} pods`;
  return [...(host ? ["the host"] : []), ...(pods === "none" ? [] : [which])].join(" and ") || "nothing";
}

export function isEverything({ matchLabels, matchExpressions }: LabelSelector): boolean {
  return Object.keys(matchLabels).length + matchExpressions.length === 0;
}

export function selectsPod({ pods }: Selection, namespace: string, labels: Readonly<Record<string, string>>): boolean {
  if (!pods || (pods.namespace ?? namespace) !== namespace) return false;
  return matchesSelector(pods.pod, (key) =>
    key === namespaceLabel ? namespace : Object.hasOwn(labels, key) ? labels[key] : undefined,
  );
}

/** Of a pod that it selects. */
export function selectsContainer({ pods }: Selection, container: { name: string; repo: string }): boolean {
  return (
    pods !== undefined && matchesSelector(pods.container, (key) => (key === "name" ? container.name : container.repo))
  );
}

function checkSelector(
  selector: LabelSelector | null | undefined,
  errors: FieldErrors,
  remedyFor: (key: string) => string | undefined,
): void {
  const checkKey = (key: string, at: FieldErrors) => {
    const remedy = remedyFor(key);
    if (remedy) at.refuse(`${quoted(key)} is not a key that it can have`, remedy);
  };
  for (const key of Object.keys(selector?.matchLabels ?? {})) checkKey(key, errors.at("matchLabels", key));
  for (const [position, { key, operator, values }] of selector?.matchExpressions.entries() ?? []) {
    const at = errors.at("matchExpressions", position);
    checkKey(key, at.at("key"));
    if (operator.endsWith("In") && values.length === 0)
      at.at("values").refuse("missing", `Give ${operator} at least one value.`);
    if (!operator.endsWith("In") && values.length > 0)
      at.at("values").refuse(`${operator} takes no values`, "Remove them, or use In.");
  }
}

function podKeyFault(key: string): string | undefined {
  return key === namespaceLabel || isQualifiedName(key) ? undefined : `Give a label's key, or ${namespaceLabel}.`;
}

function containerKeyFault(key: string): string | undefined {
  return containerKeys.includes(key) ? undefined : `Write ${containerKeys.join(" or ")}.`;
}
