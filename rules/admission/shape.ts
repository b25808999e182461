import { matchingAllowlistLabel } from "../../schemas/kubernetes/markers.ts";
import type { ProfileName } from "../../schemas/kubernetes/profiles.ts";
import { limits } from "../../schemas/limits.ts";
import { type Shape, shape } from "../../schemas/records/reports.ts";
import { jsonBytes } from "../collections/lists.ts";
import { valueAt } from "../documents/values.ts";
import { pinnedFieldsOf } from "../exact/pinned.ts";
import { isDriverOption, isValueOfVariable, redactedAt, rewrite } from "../exact/rewrite.ts";
import { redactedMark } from "../text/redaction.ts";
import { redactorOf, requestedAllowlist, type Workload } from "../workload/workload.ts";

/** What an allowlist for a workload would be made from. Nothing, if that is too large for an event. */
export function shapeOf(workload: Workload, profile: ProfileName, owner: Shape["owner"]): Shape | undefined {
  const redactor = redactorOf(workload);
  const pinned = pinnedFieldsOf(workload);
  // Its variables' values will go, and may be most of it.
  if (jsonBytes(pinned) > 4 * limits.shapeBytes) return undefined;
  const shown = rewrite(pinned, (place) => {
    const { path, value } = place;
    const [list, , field, item] = path.map(({ name }) => name);
    if (list === "ephemeralContainers" || (field === "env" && item && workload.injectedEnv?.has(item)))
      return undefined;
    if (typeof value !== "string") return value;
    if (isValueOfVariable(path)) return field === "env" ? undefined : redactedMark;
    return isDriverOption(path) ? redactedMark : redactedAt(place, value, redactor);
  });
  // Items' names are not rewritten, and the operator's patterns are for any text.
  const text = JSON.stringify(shown, (key, value) =>
    typeof value === "string" && ["name", "mountPath", "devicePath"].includes(key) ? redactor.name(value) : value,
  );
  if (Buffer.byteLength(text) > limits.shapeBytes) return undefined;
  const { metadata, ...spec } = JSON.parse(text);
  const requested = requestedAllowlist(workload);
  const labels = requested === undefined ? {} : { [matchingAllowlistLabel]: requested };
  const annotations = valueAt(metadata, ["annotations"]) ?? {};
  return shape.safeParse({ profile, owner, exact: true, metadata: { labels, annotations }, spec }).data;
}
