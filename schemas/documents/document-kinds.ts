import type { FieldError } from "../problem.ts";
import type { Entry } from "../records/catalog.ts";

interface Row {
  name: string;
  /** As a source's `kinds` and the catalog call them. */
  kinds: readonly string[];
  /** What an entry with such a document names in `requires`, since an older cluster would pass over it in silence. */
  requires: string | undefined;
  isForNodes: boolean;
}

/**
 * What a source can supply, in the order in which an entry holds it. Allowlists come first, since events pair them
 * with their names by position. After a new row, the type checker asks for its check at upload and its reader.
 */
export const documentFamilies = [
  { name: "allowlist", kinds: ["WorkloadAllowlist"], requires: undefined, isForNodes: false },
  { name: "policy", kinds: ["TracingPolicy", "TracingPolicyNamespaced"], requires: "tracing", isForNodes: true },
  { name: "cdi", kinds: ["CDISpec"], requires: "cdi", isForNodes: true },
] as const satisfies readonly Row[];

type Family = (typeof documentFamilies)[number];
export type FamilyName = Family["name"];
export type DocumentKind = Family["kinds"][number];

export const documentKinds = documentFamilies.flatMap(({ kinds }) => kinds);

export function familyOf(kind: unknown): Family | undefined {
  return documentFamilies.find(({ kinds }) => kinds.some((it) => it === kind));
}

/** What an entry holds of one family. With `fieldErrors`, it is from a newer release. */
export interface DocumentsIn<Item> {
  items: Item[];
  fieldErrors: FieldError[];
}

export function documentsIn<Item>(
  { content }: Pick<Entry, "content">,
  family: FamilyName,
  read: (body: unknown) => { value: Item; fieldErrors?: undefined } | { fieldErrors: FieldError[] },
): DocumentsIn<Item> {
  const documents = (content?.documents ?? []).filter(({ kind }) => familyOf(kind)?.name === family);
  const readings = documents.map(({ body }) => read(body));
  return {
    items: readings.flatMap((it) => (it.fieldErrors ? [] : [it.value])),
    fieldErrors: readings.flatMap((it) => it.fieldErrors ?? []),
  };
}
