import { isDeepStrictEqual } from "node:util";
import { withoutUnset } from "../../../rules/documents/values.ts";

/** The objects that kubectl sends, and that are not among those read. One with no kind or no metadata cannot be sent. */
export function unseen(sent: Record<string, unknown>[], read: Record<string, unknown>[]) {
  const left = read.map(comparable);
  return sent
    .map(comparable)
    .filter((object) => typeof object.kind === "string" && object.kind && object.metadata.name)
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
