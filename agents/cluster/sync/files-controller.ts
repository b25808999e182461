import { type Controller, defineController } from "../../../clients/control/controller.ts";
import type { Reflector } from "../../../clients/kubernetes/reflector.ts";
import { planSync, type SyncPlan } from "../../../rules/sync/plan.ts";
import { canonicalJson } from "../../../schemas/canonical-json.ts";
import { changesOf } from "../runtime/changes.ts";
import { applyWrites, deletesOf, requeueAfter, type Write } from "../runtime/writes.ts";
import { compileOnce } from "../state/compile-cache.ts";
import { invalidationsIn } from "../state/installed.ts";
import { draftSecret, holdsRecord, holdsRevocation, type StateSecret, secretNames } from "../state/secrets.ts";
import type { StoredCatalog } from "../state/stored-catalog.ts";
import type { LeaderPorts } from "./ports.ts";
import { trustWrites } from "./trust-controller.ts";

type Caches = "catalog" | "planned" | "readStored" | "revoked" | "secrets" | "synchronizers" | "tags" | "usage";

/** Keeps a Secret for each file that the synchronizers and the cluster's settings ask for. */
export function filesController(
  ports: Pick<LeaderPorts, Caches | "config" | "log" | "settings" | "signal">,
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
      const withdrawn = invalidationsIn(stored).allowlists;
      // Without signed settings there is no plan, and no file is touched.
      const plan =
        stored.settings &&
        planSync({
          settings: stored.settings.value,
          synchronizers,
          stored: stored.files,
          heard: catalog.mirror.entries,
          hasRead,
          indexOf: (source) => catalog.mirror.indexOf(source),
          compile: compileOnce,
          revoked: withdrawn,
          neededAmong: usage.neededAmong,
          replaceableAmong: usage.replaceableAmong,
          removalGraceMs: settings.removalGrace,
          now,
        });
      return { plan, stored, synchronizers, hasRead, withdrawn, hasReadSettings: catalog.hasReadSettings, at: now };
    },
    async apply(desired) {
      const { plan, stored } = desired;
      const { puts, deletes } = plan ? secretWrites(secrets, plan, stored) : { puts: [], deletes: [] };
      if (plan) catalog.follow(plan.selectors);
      planned.current = undefined;
      // A revoked allowlist is kept before its file is replaced. Secrets are written before others are deleted, so that
      // an allowlist which moves to another file has no gap.
      const failures = await applyWrites([revoked.writes(usage.revoked, stored), puts, deletes], signal);
      if (puts.length + deletes.length > 0)
        log.info({ files: puts.slice(0, 20).map(({ subject }) => subject), dropped: deletes.length }, "stored files");
      planned.set({ ...desired, failures, secrets: new Map(secrets.items) });
      return requeueAfter(failures);
    },
  });
}

/** The writes that give each planned file its Secret, and those that delete all other files' Secrets. */
export function secretWrites(
  secrets: Reflector<StateSecret>,
  { files }: SyncPlan,
  { revocations }: StoredCatalog,
): { puts: Write[]; deletes: Write[] } {
  const unplanned = new Map(secrets.items);
  for (const name of [secretNames.keyList, secretNames.settings, ...revocations.keys()]) unplanned.delete(name);
  // A revocation is missing for a while when its key is withdrawn, and its tags could not be found again.
  for (const [name, { value }] of secrets.items) if (value.learned && holdsRevocation(name)) unplanned.delete(name);

  const puts = [...files].flatMap(([id, { notes, entry }]) => {
    const name = secretNames.file(notes);
    unplanned.delete(name);
    const stored = secrets.get(name);
    if (stored?.notes && holdsRecord(stored, entry?.bytes) && canonicalJson(stored.notes) === canonicalJson(notes))
      return [];
    return { subject: id, run: () => secrets.put(draftSecret(name, { notes, record: entry?.bytes })) };
  });
  return { puts, deletes: deletesOf(unplanned, secrets) };
}
