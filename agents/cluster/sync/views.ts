import { Reflector } from "../../../clients/kubernetes/reflector.ts";
import { type Draft, resources } from "../../../clients/kubernetes/resources.ts";
import type { Allowlist } from "../../../rules/allowlist/compiled.ts";
import { sha256 } from "../../../rules/catalog/keys.ts";
import { canonicalJson } from "../../../rules/documents/values.ts";
import type { Withdrawals } from "../../../rules/revocation/withdrawals.ts";
import { compileNamed } from "../../../rules/sync/content.ts";
import type { SyncPlan } from "../../../rules/sync/plan.ts";
import { viewOf } from "../../../rules/sync/view.ts";
import { managedByLabel } from "../../../schemas/markers.ts";
import type { AgentContext } from "../context.ts";
import { compileOnce } from "../state/compile-cache.ts";
import type { Write } from "./writes.ts";

/** Keeps one WorkloadAllowlist object for each installed allowlist. Of those in the cluster it holds only hashes. */
export class Views {
  readonly objects: Reflector<string>;
  readonly #wanted = new WeakMap<Allowlist, { claims: string; fingerprint: string }>();

  constructor({ api, log }: AgentContext, onChange: () => void) {
    const labelSelector = `${managedByLabel}=hallpass`;
    this.objects = new Reflector({
      api,
      log,
      resource: resources.allowlists,
      labelSelector,
      read: fingerprintOf,
      onChange,
    });
  }

  writes({ files }: SyncPlan, revoked: Withdrawals["allowlists"]): Write[] {
    const unplanned = new Set(this.objects.items.keys());
    const puts = [...files].flatMap(([id, { entry, notes }]) => {
      if (!entry) return [];
      return compileOnce(entry).allowlists.flatMap((allowlist) => {
        if (revoked.has(allowlist.name)) return [];
        unplanned.delete(allowlist.name);
        // Asking the allowlist itself would keep it compiled.
        const view = () => viewOf(compileNamed(entry.value, allowlist.name).document, notes);
        const claims = JSON.stringify(notes.claims);
        const known = this.#wanted.get(allowlist);
        const fingerprint = known?.claims === claims ? known.fingerprint : fingerprintOf(view());
        this.#wanted.set(allowlist, { claims, fingerprint });
        if (this.objects.items.get(allowlist.name)?.value === fingerprint) return [];
        return { subject: id, run: () => this.objects.put(view()) };
      });
    });
    return [...puts, ...[...unplanned].map((name) => ({ subject: name, run: () => this.objects.delete(name) }))];
  }
}

function fingerprintOf({ metadata: { labels, annotations }, ...body }: Draft): string {
  return sha256(canonicalJson({ ...body, labels, annotations }));
}
