import { isDeepStrictEqual } from "node:util";
import { withoutUnset } from "../../../rules/documents/values.ts";

const isText = (value: unknown) => typeof value === "string" && value !== "";

/**
 * The objects that kubectl sends, and that are not among those read.
 * No API server takes a List, or an object without an apiVersion, a kind and a name.
 */
export function unseen(sent: Record<string, unknown>[], read: Record<string, unknown>[]) {
  const left = read.map(comparable);
  return sent
    .map(comparable)
    .filter(({ apiVersion, kind, metadata }) => kind !== "List" && [apiVersion, kind, metadata.name].every(isText))
    .filter((object) => {
      const position = left.findIndex((it) => isDeepStrictEqual(it, object));
      if (position >= 0) left.splice(position, 1);
      return position < 0;
    });
}

/**
 * Leaves out the annotation that the probe adds, and the stray key that kubectl makes of a first line such as
 * `---# Source: a`. No kind has such a field, so the API server refuses or drops it.
 */
function comparable(object: Record<string, unknown>) {
  const fields = Object.entries(object).filter(([key]) => !/^(\ufeff*---[#\s]|\ufeff+#)/.test(key));
  const copy = JSON.parse(JSON.stringify(withoutUnset(Object.fromEntries(fields))));
  return { ...copy, metadata: { ...copy.metadata, annotations: undefined } };
}
