import { RE2JS } from "re2js";
import type { LabelSelector } from "../../schemas/documents/tracing-policy.ts";
import { textAt } from "../documents/values.ts";
import { matchesSelector } from "../workload/label-selector.ts";

export interface Namespace {
  name: string;
  /** Absent if they could not be read. */
  labels?: Readonly<Record<string, string>>;
}

/** How a namespace is picked out, if it is. That decides how it can be taken out again. */
export type NamespaceMatch = (
  namespace: Namespace,
) => "onlyName" | "name" | "pattern" | "selector" | "unselected" | undefined;

export const hasWildcard = (text: string) => /[*?]/.test(text);

/** `*` is any text, and `?` any one character. */
export function globMatcher(glob: string): (text: string) => boolean {
  if (!hasWildcard(glob)) return (text) => text === glob;
  const parts = glob.split(/(\*+|\?)/).map((part) => (part[0] === "*" ? ".*" : part === "?" ? "." : RE2JS.quote(part)));
  const regex = RE2JS.compile(parts.join(""));
  return (text) => regex.testExact(text);
}

export function named(globs: readonly string[]): NamespaceMatch {
  const [names, patterns] = [new Set(globs), globs.filter(hasWildcard).map(globMatcher)];
  const byName = names.size === 1 ? "onlyName" : "name";
  // To remove a name changes nothing while a pattern covers it too.
  return ({ name }) => (patterns.some((test) => test(name)) ? "pattern" : names.has(name) ? byName : undefined);
}

/** Nothing, if that depends on labels that could not be read. */
export function isSelected(selector: LabelSelector, { name, labels }: Namespace): boolean | undefined {
  const nameLabel = "kubernetes.io/metadata.name";
  if (!labels && keysOf(selector).some((key) => key !== nameLabel)) return undefined;
  return matchesSelector(selector, (key) => (key === nameLabel ? name : textAt(labels, [key])));
}

function keysOf({ matchLabels, matchExpressions }: LabelSelector): string[] {
  return [...Object.keys(matchLabels), ...matchExpressions.map(({ key }) => key)];
}

/** The namespaces that a policy's own selector leaves out. */
export function unselected(selector: LabelSelector): NamespaceMatch {
  return (namespace) => (isSelected(selector, namespace) === false ? "unselected" : undefined);
}

/** Those that have one of the names, if any are given, and that the selector selects, if there is one. */
export function scopeOf(scope: { namespaces: string[]; namespaceSelector?: LabelSelector }): NamespaceMatch {
  const { namespaces, namespaceSelector } = scope;
  const byName: NamespaceMatch = namespaces.length > 0 ? named(namespaces) : () => "selector";
  return (it) => (!namespaceSelector || isSelected(namespaceSelector, it) ? byName(it) : undefined);
}
