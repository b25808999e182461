import { textAt, valueAt } from "../documents/values.ts";
import type { Workload } from "./workload.ts";

/** A pod with an `fsGroup` has `Always` unless it says otherwise. Without one, the kubelet changes no volume's owner. */
export function fsGroupChangePolicyOf({ spec: { securityContext } }: Workload): string | undefined {
  const hasGroup = typeof valueAt(securityContext, ["fsGroup"]) === "number";
  return textAt(securityContext, ["fsGroupChangePolicy"]) ?? (hasGroup ? "Always" : undefined);
}
