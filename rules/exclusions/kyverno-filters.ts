import type { KyvernoFilter, KyvernoFilters } from "../../schemas/kubernetes/policy-engines.ts";
import { workloadKinds } from "../../schemas/kubernetes/workload.ts";
import { hasContent } from "../documents/values.ts";
import { type EngineObject, type EnginePolicy, type Findings, titleOf } from "./exclusion.ts";
import { globMatcher, hasWildcard, type Namespace, named, scopeOf } from "./namespaces.ts";
import type { ExclusionForm } from "./removal.ts";

/** A resource must pass each of the filters, and one such alternative is enough. */
interface Alternative {
  field: string;
  filters: KyvernoFilter[];
  /** Whether its block has other alternatives, about pods or not. */
  hasSiblings: boolean;
}

/** Kyverno reads `any` if it is there, else `all`, and else the older form that has neither. */
function writtenIn({ any, all, ...single }: KyvernoFilters, field: string): Alternative[] {
  if (any.length > 0)
    return any.map((filter, at) => ({ field: `${field}.any[${at}]`, filters: [filter], hasSiblings: any.length > 1 }));
  const only = all.length > 0 ? { field: `${field}.all`, filters: all } : { field, filters: [single] };
  return [{ ...only, hasSiblings: false }];
}

/** Those that can match a pod. */
export function alternativesOf(block: KyvernoFilters, field: string): Alternative[] {
  return writtenIn(block, field).filter(({ filters }) => filters.every((it) => hasContent(it) && isAboutPods(it)));
}

/** The fields of the alternatives that have an empty filter. */
export function emptyFieldsIn(block: KyvernoFilters, field: string): string[] {
  return writtenIn(block, field).flatMap((it) => (it.filters.every(hasContent) ? [] : it.field));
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
    if (scopes.length === 0) findings.namesNoNamespace(object, field);
    else if (hasWildcardSelector(alternative)) findings.cannotTell(object, field, "its selector has a wildcard");
    else
      findings.exclusions.push({
        engine: "kyverno",
        object: titleOf(object),
        field,
        form: formOf(object, alternative),
        covers: (namespace) => (scopes.every((test) => test(namespace)) ? scopes[0]?.(namespace) : undefined),
        policies,
        isPartial: isPartial || filters.some(picksPods),
      });
  }
}

function formOf({ kind }: EngineObject, { hasSiblings }: Alternative): ExclusionForm {
  if (kind === "PolicyException") return hasSiblings ? "exceptionEntry" : "exception";
  return hasSiblings ? "excludeEntry" : "excludeBlock";
}

export function picksPods({ resources, ...users }: KyvernoFilter): boolean {
  const { kinds, operations, namespaces, namespaceSelector, ...others } = resources;
  return hasContent(users) || hasContent(others);
}
