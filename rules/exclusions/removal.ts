import type { NamespaceMatch } from "./namespaces.ts";

/**
 * What to do instead of leaving an exclusion without a namespace. To Kyverno an empty list of namespaces is all of them,
 * an exception with no entry can match every pod, and one condition less among several matches more.
 */
const emptyings = {
  entry: "remove the whole entry",
  excludeEntry: "remove the whole entry, or the rule's whole exclude block if that is its last entry",
  excludeBlock: "remove the rule's whole exclude block",
  exceptionEntry: "remove the whole entry, or delete the PolicyException if that is its last entry",
  exception: "delete the PolicyException",
};

/** How an exclusion is written. A `list` may be left empty, and each of the `filters` has one namespace. */
export type ExclusionForm = keyof typeof emptyings | "list" | "label" | "filters";

export interface Removal {
  namespace: string;
  form: ExclusionForm;
  by: NonNullable<ReturnType<NamespaceMatch>>;
}

/** An edit that exempts nothing new, whichever other namespaces were taken out before. */
export function editFor({ namespace, form, by }: Removal): string {
  if (form === "label") return `Remove the label from ${namespace}.`;
  if (by === "unselected")
    return `Change its selector so that it selects ${namespace} as well as all that it does now.`;
  if (by === "selector")
    return `Add to its namespaceSelector the expression kubernetes.io/metadata.name NotIn [${namespace}], and keep the rest of the selector.`;
  const edit =
    by === "pattern"
      ? `Narrow its pattern so that it leaves out ${namespace}. Other namespaces may still need it.`
      : `Remove ${form === "filters" ? `each whole filter that names ${namespace}` : `${namespace} from it`}.`;
  if (form === "list" || form === "filters") return edit;
  return by === "onlyName"
    ? `It names only ${namespace}, so ${emptyings[form]}.`
    : `${edit} If no namespace would be left, ${emptyings[form]}.`;
}
