import type { ClusterSettings, Entry } from "../../schemas/records/catalog.ts";
import type { HoldNotes } from "../../schemas/records/holds.ts";
import { toTheSecond } from "../../schemas/time.ts";
import type { Allowlist, Bound, Invalidations } from "../allowlist/compiled.ts";
import { withTerms } from "../allowlist/lazy.ts";
import type { Signed } from "../catalog/envelope.ts";
import { fileId } from "../catalog/paths.ts";
import { AllowlistIndex } from "../matching/allowlist-index.ts";
import { workloadId } from "../workload/lineage.ts";
import { Approval } from "./approval.ts";
import { Bindings } from "./bindings.ts";
import { allowlistNames, type Compiled } from "./content.ts";
import { holdReasons } from "./hold-reports.ts";
import type { StoredFile } from "./versions.ts";

/** A version of a file, and the settings that approve it and bind it. */
export interface Grant {
  entry: Signed<Entry>;
  settings: Signed<ClusterSettings>;
}

export interface Hold extends Grant {
  notes: HoldNotes;
}

export interface ClusterFiles {
  settings?: Signed<ClusterSettings>;
  /** By file id. */
  files: ReadonlyMap<string, Pick<StoredFile, "entry">>;
}

/** What a cluster's files grant under its settings, and what a hold adds to that. */
export class InForce {
  /** By file id. */
  readonly grants = new Map<string, Grant>();
  readonly #settings: Signed<ClusterSettings> | undefined;
  readonly #compile: (entry: Signed<Entry>) => Compiled;
  readonly #revoked: Invalidations;
  #current: Allowlist[] | undefined;
  #index: AllowlistIndex | undefined;

  constructor({ settings, files }: ClusterFiles, compile: (entry: Signed<Entry>) => Compiled, revoked: Invalidations) {
    this.#settings = settings;
    this.#compile = compile;
    this.#revoked = revoked;
    for (const [id, { entry }] of files)
      if (entry?.value.content && settings && this.honours({ entry, settings }))
        this.grants.set(id, { entry, settings });
  }

  honours({ entry, settings }: Grant): boolean {
    return limitsOf(settings).approval.allows(entry.value) && !this.#compile(entry).error;
  }

  get current(): Allowlist[] {
    this.#current ??= [...this.grants.values()].flatMap((grant) => this.allowlistsOf(grant));
    return this.#current;
  }

  /** Without any hold. */
  get index(): AllowlistIndex {
    this.#index ??= this.indexOf(this.current);
    return this.#index;
  }

  indexOf(allowlists: Allowlist[]): AllowlistIndex {
    return new AllowlistIndex(allowlists, this.#revoked.images);
  }

  allowlistsOf({ entry, settings }: Grant): Allowlist[] {
    return this.#compile(entry).allowlists.map((allowlist) => {
      const bound = limitsOf(settings).bindings.apply(allowlist, entry.value);
      const invalidation = this.#revoked.allowlists.get(allowlist.name);
      return invalidation ? withTerms(bound, { invalidation }) : bound;
    });
  }

  /** A file that has only gone stays whole. Once there is another word on it, it serves just the workloads that it had. */
  isSuperseded({ entry, settings }: Grant): boolean {
    return (
      this.grants.has(fileId(entry.value)) ||
      !haveSameBounds(boundsOf({ entry, settings }), boundsOf({ entry, settings: this.#settings ?? settings })) ||
      allowlistNames(entry.value).some((name) => this.index.get(name))
    );
  }

  /** Each ends on time even if sync is down. */
  heldBy(hold: Hold): Allowlist[] {
    const { cause, until, allowlists, workloads } = hold.notes;
    const only = workloads && this.isSuperseded(hold) ? new Set(workloads.map(workloadId)) : undefined;
    const end = { from: until, why: `is held only until ${toTheSecond(until)}, since ${holdReasons[cause]}` };
    return this.allowlistsOf(hold)
      .filter(({ name }) => !only || allowlists?.includes(name))
      .map((it) => withTerms(it, { held: { only }, invalidation: it.terms.invalidation ?? end }));
  }
}

export function boundsOf({ entry, settings }: Grant): Bound[] {
  return limitsOf(settings).bindings.on(entry.value);
}

/** Whatever paths they are written for. */
export function haveSameBounds(a: readonly Bound[] = [], b: readonly Bound[] = []): boolean {
  const gist = (bounds: readonly Bound[]) =>
    JSON.stringify(bounds.map((it) => [it.namespaces?.items, it.serviceAccounts?.items, it.registries?.items]));
  return a.length === b.length && (a.length === 0 || gist(a) === gist(b));
}

const limits = new WeakMap<Signed<ClusterSettings>, { approval: Approval; bindings: Bindings }>();

export function limitsOf(settings: Signed<ClusterSettings>): { approval: Approval; bindings: Bindings } {
  const { value } = settings;
  const known = limits.get(settings) ?? {
    approval: new Approval(value),
    bindings: new Bindings(value.bindings, value.sources),
  };
  limits.set(settings, known);
  return known;
}
