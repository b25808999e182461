import { type Controller, defineController } from "../../../clients/control/controller.ts";
import { once } from "../../../clients/control/once.ts";
import { planCluster } from "../../../rules/sync/cluster-plan.ts";
import { changesOf } from "../runtime/changes.ts";
import { applyWrites, requeueAfter, type WriteFailures } from "../runtime/writes.ts";
import { compileOnce } from "../state/compile-cache.ts";
import { invalidationsIn } from "../state/installed.ts";
import { workloadsIn } from "../state/workloads.ts";
import type { LeaderPorts } from "./ports.ts";
import { type SecretWrites, secretWrites } from "./secret-writes.ts";
import { trustWrites } from "./trust-controller.ts";

type Caches = "catalog" | "planned" | "readStored" | "revoked" | "secrets" | "synchronizers" | "tags" | "usage";

/** Keeps a Secret for the cluster's settings, for each file that they and the synchronizers ask for, and for each hold. */
export function filesController(
  ports: Pick<LeaderPorts, Caches | "workloads" | "config" | "log" | "settings" | "signal">,
): Controller {
  const { catalog, config, log, planned, readStored, revoked, secrets, settings, signal, usage } = ports;
  // A plan does not depend on statuses, of which hundreds may be written in a row.
  function hasNewSpec(name: string): boolean {
    const { uid, generation } = ports.synchronizers.get(name)?.metadata ?? {};
    return !planned.current?.synchronizers.some(({ metadata: it }) => it.uid === uid && it.generation === generation);
  }
  return defineController({
    name: "files",
    watches: [catalog, secrets, changesOf(ports.synchronizers, hasNewSpec), revoked],
    // Time alone ends a grace period or a hold.
    resyncMs: config.intervals.resync,
    warning: "a sync failed, and will be tried again",
    desired(now) {
      const stored = readStored();
      if (trustWrites(stored, ports).length > 0) return undefined;
      const [synchronizers, hasRead] = [ports.synchronizers.all, catalog.readSoFar()];
      const [invalidations, { mirror }] = [invalidationsIn(stored), catalog];
      // Without signed settings there is no plan, and no file is touched.
      const plan =
        mirror.settings &&
        planCluster({
          settings: mirror.settings,
          synchronizers,
          stored,
          heard: mirror.entries,
          released: mirror.released,
          hasRead,
          indexOf: (source) => mirror.indexOf(source),
          compile: compileOnce,
          invalidations,
          workloads: once(() => workloadsIn(ports.workloads, config.namespace)),
          removalGraceMs: settings.removalGrace,
          now,
        });
      const withdrawn = invalidations.allowlists;
      return { plan, stored, synchronizers, hasRead, withdrawn, hasReadSettings: catalog.hasReadSettings, at: now };
    },
    async apply(desired) {
      const { plan, stored } = desired;
      const writes = plan && secretWrites(secrets, plan, stored);
      if (plan) catalog.follow(plan.selectors);
      planned.current = undefined;
      // A revoked allowlist is kept before its file is replaced.
      const failures = new Map(await applyWrites([revoked.writes(usage.revoked, stored)], signal));
      for (const failure of writes ? await store(writes, signal) : []) failures.set(...failure);
      const { puts = [], deletes = [] } = writes ?? {};
      if (puts.length + deletes.length > 0)
        log.info({ files: puts.slice(0, 20).map(({ subject }) => subject), dropped: deletes.length }, "stored files");
      planned.set({ ...desired, failures, secrets: new Map(secrets.items) });
      return requeueAfter(failures);
    },
  });
}

/**
 * A hold is written before what takes its file away, and that waits if it fails. Secrets are written before others are
 * deleted, so that an allowlist which moves to another file has no gap.
 */
async function store({ holds, settings, puts, deletes }: SecretWrites, signal: AbortSignal): Promise<WriteFailures> {
  const unheld = await applyWrites([holds], signal);
  const [failure] =
    settings.length > 0 && unheld.size > 0 ? unheld.values() : (await applyWrites([settings], signal)).values();
  if (failure) return new Map([...settings, ...puts, ...deletes].map(({ subject }) => [subject, failure]));
  const steps = [puts, deletes].map((writes) => writes.filter(({ subject }) => !unheld.has(subject)));
  return new Map([...unheld, ...(await applyWrites(steps, signal))]);
}
