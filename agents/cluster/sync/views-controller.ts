import { type Controller, defineController } from "../../../clients/control/controller.ts";
import { Reflector, type WatchPorts } from "../../../clients/kubernetes/reflector.ts";
import { type Draft, resources } from "../../../clients/kubernetes/resources.ts";
import type { Allowlist } from "../../../rules/allowlist/compiled.ts";
import { sha256 } from "../../../rules/catalog/keys.ts";
import { fileId } from "../../../rules/catalog/paths.ts";
import { compileNamed } from "../../../rules/sync/content.ts";
import { viewOf } from "../../../rules/sync/view.ts";
import { canonicalJson } from "../../../schemas/canonical-json.ts";
import { managedByLabel } from "../../../schemas/kubernetes/markers.ts";
import { applyWrites, deletesOf, requeueAfter, type Write } from "../runtime/writes.ts";
import { compileOnce } from "../state/compile-cache.ts";
import type { LeaderPorts } from "./ports.ts";
import type { SyncResult } from "./progress.ts";

/** Keeps one WorkloadAllowlist object for each installed allowlist. Of those in the cluster it holds only hashes. */
export function viewsController(ports: WatchPorts & Pick<LeaderPorts, "planned" | "synced">): Controller {
  const { planned, signal, synced } = ports;
  const scope = { resource: resources.allowlists, labelSelector: `${managedByLabel}=hallpass` };
  const objects = new Reflector(ports, scope, fingerprintOf);
  const wanted = new WeakMap<Allowlist, { claims: string; fingerprint: string }>();

  function writesFor({ plan, withdrawn }: SyncResult): Write[] {
    if (!plan) return [];
    const unplanned = new Map(objects.items);
    const held = plan.wholeHolds.map(({ entry }) => {
      const { source, path } = entry.value;
      return { entry, notes: plan.files.get(fileId(entry.value))?.notes ?? { source, path, claims: [] } };
    });
    const shown = new Set<string>();
    const puts = [...plan.files.values(), ...held].flatMap(({ entry, notes }) => {
      if (!entry) return [];
      return compileOnce(entry).allowlists.flatMap((allowlist) => {
        if (withdrawn.has(allowlist.name) || shown.has(allowlist.name)) return [];
        shown.add(allowlist.name);
        unplanned.delete(allowlist.name);
        // Asking the allowlist itself would keep it compiled.
        const view = () => viewOf(compileNamed(entry.value, allowlist.name).document, notes);
        const [claims, known] = [JSON.stringify(notes.claims), wanted.get(allowlist)];
        const fingerprint = known?.claims === claims ? known.fingerprint : fingerprintOf(view());
        wanted.set(allowlist, { claims, fingerprint });
        return objects.get(allowlist.name) === fingerprint
          ? []
          : { subject: fileId(notes), run: () => objects.put(view()) };
      });
    });
    return [...puts, ...deletesOf(unplanned, objects)];
  }

  return defineController({
    name: "views",
    watches: [planned, objects],
    warning: "cannot write a WorkloadAllowlist, and will try again",
    desired() {
      const result = planned.current;
      return result && { result, writes: writesFor(result) };
    },
    async apply({ result, writes }) {
      const failures = await applyWrites([writes], signal);
      synced.set({ ...result, failures: new Map([...result.failures, ...failures]) });
      return requeueAfter(failures);
    },
  });
}

function fingerprintOf({ metadata: { labels, annotations }, ...body }: Draft): string {
  return sha256(canonicalJson({ ...body, labels, annotations }));
}
