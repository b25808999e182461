import { AllowlistIndex } from "../../../rules/matching/allowlist-index.ts";
import { Approval } from "../../../rules/sync/approval.ts";
import { Bindings } from "../../../rules/sync/bindings.ts";
import { abridged, printable } from "../../../rules/text/printable.ts";
import type { LiveSynchronizer } from "../../../schemas/synchronizer.ts";
import { compileOnce } from "../state/compile-cache.ts";
import { secretNames } from "../state/secrets.ts";
import type { StoredCatalog } from "../state/stored-catalog.ts";

/** What a replica decides from. */
export interface Installed {
  allowlists: AllowlistIndex;
  /** For an allowlist that failed to install, its file's path. */
  failed: ReadonlyMap<string, string>;
  /** Secrets whose content is not obeyed. */
  rejected: string[];
}

export function installedFrom({ settings, files, ignored }: StoredCatalog): Installed {
  const approval = settings && new Approval(settings.value);
  const bindings = new Bindings(settings?.value.bindings ?? [], settings?.value.sources ?? []);
  const rejected = [...ignored];
  const failed = new Map<string, string>();
  const allowlists = [...files.values()].flatMap(({ entry, notes }) => {
    for (const name of notes.failedNames) failed.set(name, notes.path);
    if (!entry?.value.content) return [];
    const compiled = approval?.allows(entry.value) ? compileOnce(entry) : undefined;
    if (!compiled || compiled.error) rejected.push(secretNames.file(notes));
    return compiled?.allowlists.map((allowlist) => bindings.apply(allowlist, entry.value)) ?? [];
  });
  return { allowlists: new AllowlistIndex(allowlists), failed, rejected };
}

/** Why an allowlist that a pod names is not there. */
export function explainAbsence(name: string, { failed }: Installed, synchronizers: LiveSynchronizer[]): string {
  const file = failed.get(name);
  if (file !== undefined)
    return `failed to install from ${printable(file)} (see kubectl describe allowlistsynchronizers)`;

  const ready = ({ status }: LiveSynchronizer) => status?.conditions?.find(({ type }) => type === "Ready");
  const names = (some: LiveSynchronizer[]) =>
    abridged(
      some.map(({ metadata }) => metadata.name),
      3,
    ).join(", ");
  const syncing = synchronizers.filter((it) => ready(it)?.observedGeneration !== it.metadata.generation);
  if (syncing.length > 0) return `is not installed yet (still syncing: ${names(syncing)})`;
  const failing = synchronizers.filter((it) => ready(it)?.status !== "True");
  return failing.length > 0 ? `is not installed (synchronizers that failed: ${names(failing)})` : "is not installed";
}
