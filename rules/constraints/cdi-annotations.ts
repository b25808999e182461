import { cdiPrefix } from "../../schemas/kubernetes/markers.ts";
import { collect } from "../collections/lists.ts";
import { printable } from "../text/printable.ts";
import type { Constraint } from "./constraint.ts";

/** A runtime that reads these gives the pod any device, mount or hook in the node's CDI specs. */
export const cdiAnnotations: Constraint = {
  exemption: "hallpass-cdi-annotations",
  limitedBy: "value",
  violations: (_, annotations) =>
    collect(Object.keys(annotations), (key) =>
      key.startsWith(cdiPrefix)
        ? {
            field: `metadata.annotations[${printable(key)}]`,
            does: `asks the runtime for the device ${printable(annotations[key] ?? "")}`,
            value: annotations[key],
          }
        : undefined,
    ),
  filter: { pod: `annotations.exists(key, key.startsWith('${cdiPrefix}'))` },
};
