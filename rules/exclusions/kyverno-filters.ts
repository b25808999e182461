import type { KyvernoFilter, KyvernoFilters } from "../../schemas/kubernetes/policy-engines.ts";
import { workloadKinds } from "../../schemas/kubernetes/workload.ts";
import { isRecord } from "../documents/values.ts";
import { type EngineObject, type EnginePolicy, type Findings, titleOf } from "./exclusion.ts";
import { globMatcher, hasWildcard, type Namespace, named, scopeOf } from "./namespaces.ts";

/** A resource must pass each of the filters, and one such alternative is enough. */
interface Alternative {
  field: string;
  filters: KyvernoFilter[];
}

/** Kyverno reads `any` if it is there, else `all`, and else the older form that has neither. */
export function alternativesOf({ any, all, ...single }: KyvernoFilters, field: string): Alternative[] {
  const found =
    any.length > 0
      ? any.map((filter, at) => ({ field: `${field}.any[${at}]`, filters: [filter] }))
      : [all.length > 0 ? { field: `${field}.all`, filters: all } : { field, filters: [single] }];
  return found.filter(({ filters }) => filters.every((it) => isSet(it) && isAboutPods(it)));
}

function isSet(value: unknown): boolean {
  if (isRecord(value)) return Object.values(value).some(isSet);
  return Array.isArray(value) ? value.length > 0 : value !== undefined && value !== "";
}

function isAboutPods({ resources: { kinds, operations } }: KyvernoFilter): boolean {
  const isAtCreation = operations.length === 0 || operations.includes("CREATE");
  return isAtCreation && (kinds.length === 0 || kinds.some(isWorkloadKind));
}

/** A kind is written as `[[GROUP/]VERSION/]KIND[/SUBRESOURCE]`. */
function isWorkloadKind(written: string): boolean {
  const parts = written.split("/");
  const isSubresource = parts.length > 1 && /^[a-z]/.test(parts.at(-1) ?? "");
  const kind = parts.findLast((part) => /^[A-Z]/.test(part)) ?? parts.at(-1) ?? "";
  const test = globMatcher(kind);
  return !isSubresource && workloadKinds.some((it) => test(it.kind));
}

/** Whether a rule's `match` names a namespace, or names none. */
export function isNamedIn(match: Alternative[]): (namespace: Namespace) => boolean {
  const tests = match.map(({ filters }) =>
    filters.map(({ resources: { namespaces } }) => named(namespaces.length > 0 ? namespaces : ["*"])),
  );
  return (namespace) => tests.some((all) => all.every((test) => test(namespace)));
}

/** Kyverno takes wildcards in a selector's labels, which Kubernetes does not. */
export function hasWildcardSelector({ filters }: Alternative): boolean {
  return filters.some(({ resources }) => hasWildcard(JSON.stringify(resources.namespaceSelector ?? {})));
}

/** Adds an exclusion for each alternative in a rule's `exclude`, or in an exception's `match`. */
export function addExcluded(
  alternatives: Alternative[],
  { object, policies, isPartial = false }: { object: EngineObject; policies: EnginePolicy[]; isPartial?: boolean },
  findings: Findings,
): void {
  for (const alternative of alternatives) {
    const { field, filters } = alternative;
    const scopes = filters
      .filter(({ resources }) => resources.namespaces.length > 0 || resources.namespaceSelector)
      .map(({ resources }) => scopeOf(resources));
    if (scopes.length === 0) findings.cannotTell(object, field, "it names no namespace, so it may exempt pods in any");
    else if (hasWildcardSelector(alternative)) findings.cannotTell(object, field, "its selector has a wildcard");
    else
      findings.exclusions.push({
        engine: "kyverno",
        object: titleOf(object),
        field,
        covers: (namespace) => (scopes.every((test) => test(namespace)) ? scopes[0]?.(namespace) : undefined),
        policies,
        isPartial: isPartial || filters.some(picksPods),
      });
  }
}

function picksPods({ resources, ...users }: KyvernoFilter): boolean {
  const { kinds, operations, namespaces, namespaceSelector, ...others } = resources;
  return isSet(users) || isSet(others);
}
