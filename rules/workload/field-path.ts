import type { FieldPath } from "../../schemas/problem.ts";
import { valueAt } from "../documents/values.ts";

/** Follows a field such as `containers[agent].env`, as far as the manifest has it. */
export function pathOfField(object: unknown, specPath: FieldPath, field: string): FieldPath {
  const path = field.startsWith("metadata.") ? specPath.slice(0, -1) : [...specPath];
  for (const [, key, name] of field.matchAll(/(\w+)|\[([^\]]*)\]/g)) {
    const value = valueAt(object, path);
    const step = Array.isArray(value)
      ? value.findIndex((item) => valueAt(item, ["name"]) === name)
      : (key ?? name ?? "");
    if (valueAt(value, [step]) === undefined) break;
    path.push(step);
  }
  return path;
}
