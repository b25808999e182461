import type { HoldStatus } from "../../schemas/output/rollout.ts";
import { isoTime } from "../../schemas/time.ts";
import { fileId } from "../catalog/paths.ts";
import { compareText } from "../text/order.ts";
import type { ClusterView } from "./cluster-view.ts";

/** Every hold that clusters have reported, by cluster and then by file. */
export function holdStatuses(clusters: readonly ClusterView[]): HoldStatus[] {
  return clusters.flatMap(({ name: cluster, state, holds }) =>
    holds
      .toSorted((a, b) => compareText(fileId(a), fileId(b)) || a.until - b.until)
      .map(({ source, path, sha256 = null, cause, until, allowlists, workloads = null }) => {
        const silent = state !== "reporting";
        return { cluster, source, path, sha256, cause, until: isoTime(until), allowlists, workloads, silent };
      }),
  );
}
