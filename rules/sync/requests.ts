import type { SynchronizerSpec } from "../../schemas/documents/synchronizer.ts";
import type { ClusterSettings } from "../../schemas/records/catalog.ts";
import { resolvePath, type Selection } from "../catalog/paths.ts";
import { unique } from "../text/order.ts";
import type { Approval } from "./approval.ts";

/** One of a synchronizer's paths, resolved and cut down to what is approved. */
export interface PathRequest {
  text: string;
  selections: Selection[];
  /** Why some or all of it cannot be installed. */
  error?: string;
}

export function requestsOf(spec: SynchronizerSpec, settings: ClusterSettings, approval: Approval): PathRequest[] {
  return unique(spec.allowlistPaths).map((text) => {
    const resolved = resolvePath(text, settings.sources, spec.bucketName);
    if (resolved.fault) return { text, selections: [], error: `${resolved.fault.message}. ${resolved.fault.remedy}` };

    const selections = resolved.selections.flatMap((selection) =>
      approval.narrow(selection).map((approved) => ({ ...approved, lead: selection.lead })),
    );
    if (resolved.selections.every((selection) => approval.allowsAll(selection))) return { text, selections };
    const extent = selections.length > 0 ? "only part of this path is" : "this path is not";
    const error = `${extent} approved for the cluster ${settings.cluster}. Add it to approvedPaths in the pipeline's configuration.`;
    return { text, selections, error };
  });
}
