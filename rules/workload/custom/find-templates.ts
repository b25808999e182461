import { gkeGroup } from "../../../schemas/kubernetes/markers.ts";
import { dnsLabel } from "../../../schemas/names.ts";
import type { FieldPath } from "../../../schemas/problem.ts";
import { childrenOf, isRecord, itemsAt, textAt } from "../../documents/values.ts";
import { groupOf } from "../api-groups.ts";
import { podSpecFields } from "../pod-fields.ts";

/** Something in a custom resource that has containers, as a pod's spec does. */
export interface FoundSpec {
  path: FieldPath;
  /** Whether it can stand alone. Otherwise it is a patch, which an operator merges into pods of its own making. */
  isWhole: boolean;
  /** That of the object around it, where one resource wraps another. */
  namespace: string | undefined;
}

/** Their objects describe or change other pods, and make none from what they hold. */
const policyGroups = /(^|\.)(kyverno\.io|gatekeeper\.sh|kubewarden\.io|policy\.open-cluster-management\.io)$/;

/** Finds pods' specs by their shape, in a resource whose kind says nothing. */
export function findPodSpecs(resource: Record<string, unknown>): FoundSpec[] {
  const found: FoundSpec[] = [];
  function visit(value: unknown, path: FieldPath, namespace: string | undefined, isOwnSpec: boolean): void {
    if (typeof value !== "object") return;
    if (isObject(value) && describesPods(value)) return;
    // A wrapped object can have a parameter in place of its namespace.
    const own = (isObject(value) && dnsLabel.safeParse(textAt(value, ["metadata", "namespace"])).data) || namespace;
    const hasContainers = ["containers", "initContainers"].some((list) => itemsAt(value, [list]).some(isRecord));
    if (hasContainers && isRecord(value)) {
      // A resource's own `spec.containers`, as a Prometheus has, are added to others that it does not show.
      const isWhole = !isOwnSpec && isPodSpec(value, String(path.at(-1)));
      found.push({ path, isWhole, namespace: own });
      if (isWhole) return;
    }
    for (const [step, child] of childrenOf(value))
      if (!isObject(value) || (step !== "status" && step !== "metadata"))
        visit(child, [...path, step], own, isObject(value) && step === "spec" && value.kind !== "Pod");
  }
  visit(resource, [], undefined, true);
  return found;
}

/** A Kubernetes object: the resource itself, or one that it wraps. */
export function isObject(value: unknown): value is Record<string, unknown> & { apiVersion: string; kind: string } {
  return isRecord(value) && typeof value.apiVersion === "string" && typeof value.kind === "string";
}

export function describesPods({ apiVersion, kind }: Record<string, unknown>): boolean {
  const group = groupOf(apiVersion);
  return group === gkeGroup || kind === "CustomResourceDefinition" || policyGroups.test(group);
}

function isPodSpec(value: Record<string, unknown>, key: string): boolean {
  const containers = itemsAt(value, ["containers"]);
  const isComplete = (container: unknown) => textAt(container, ["name"]) && textAt(container, ["image"]);
  if (containers.length === 0 || ![...containers, ...itemsAt(value, ["initContainers"])].every(isComplete))
    return false;
  const fields = Object.keys(value);
  return /^(pod)?spec$/i.test(key) || (fields.length > 1 && fields.every((name) => podSpecFields.has(name)));
}

/** The paths at which something is, where `*` in the pattern stands for each item of a list. */
export function pathsMatching(value: unknown, [step, ...rest]: readonly string[]): FieldPath[] {
  if (step === undefined) return value === undefined ? [] : [[]];
  return childrenOf(value)
    .filter(([key]) => (step === "*" ? typeof key === "number" : key === step))
    .flatMap(([key, child]) => pathsMatching(child, rest).map((path) => [key, ...path]));
}
