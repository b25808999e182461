import { type Controller, defineController } from "../../../clients/control/controller.ts";
import { type FileReport, reportFiles } from "../../../rules/sync/file-reports.ts";
import { nextStatus } from "../../../rules/sync/status.ts";
import { unique } from "../../../rules/text/order.ts";
import type { LiveSynchronizer } from "../../../schemas/documents/synchronizer.ts";
import { applyWrites, requeueAfter } from "../runtime/writes.ts";
import type { LeaderPorts } from "./ports.ts";
import { progressOf, type SyncResult, whyUnplanned } from "./progress.ts";

/** Writes synchronizers' statuses. A status that waits on something passing is held back, so that Ready does not flap. */
export function synchronizersController(
  ports: Pick<LeaderPorts, "config" | "replicas" | "signal" | "synced" | "synchronizers">,
): Controller {
  const { config, replicas, signal, synced, synchronizers } = ports;
  let waitingSince = new Map<string, number>();

  function filesOf({ metadata, spec }: LiveSynchronizer, result: SyncResult): FileReport[] {
    const { plan } = result;
    if (plan) return reportFiles(plan.requests.get(metadata.uid) ?? [], plan, progressOf(result, replicas));
    const lastError = whyUnplanned(result, config.cluster);
    return unique(spec.allowlistPaths).map((filePath) => ({ filePath, phase: "Failed", lastError, waiting: true }));
  }

  return defineController({
    name: "synchronizers",
    watches: [synced, synchronizers],
    warning: "cannot write a synchronizer's status, and will try again",
    desired(now) {
      const [result, waiting] = [synced.current, new Map<string, number>()];
      if (!result || !replicas.hasSynced) return undefined;
      const statuses = result.synchronizers.flatMap(({ metadata: { name, uid, generation } }) => {
        // Its status may be newer than the plan. If its spec is, or it is a namesake, the next plan will do.
        const synchronizer = synchronizers.get(name);
        if (synchronizer?.metadata.uid !== uid) return [];
        const files = synchronizer.metadata.generation === generation && filesOf(synchronizer, result);
        const since = waitingSince.get(uid) ?? now;
        if (files ? files.some((it) => it.waiting) : waitingSince.has(uid)) waiting.set(uid, since);
        // For long enough that a killed replica's Lease runs out. A plan from before then may have been overtaken.
        if (!files || (waiting.has(uid) && result.at - since < replicas.maxLeaseMs + 2000)) return [];
        const status = nextStatus(synchronizer, files, now);
        return status ? { metadata: { name, uid }, status } : [];
      });
      return { statuses, waiting };
    },
    async apply({ statuses, waiting }) {
      waitingSince = waiting;
      const writes = statuses.map((it) => ({ subject: it.metadata.name, run: () => synchronizers.put(it, "status") }));
      const afterFailures = requeueAfter(await applyWrites([writes], signal));
      // A Lease runs out without any event.
      return waiting.size > 0 ? { requeueAfterMs: 500 } : afterFailures;
    },
  });
}
