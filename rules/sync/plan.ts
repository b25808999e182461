import type { ClusterSettings, Entry, FileRef, IndexPart, Selector } from "../../schemas/catalog.ts";
import type { Claim, FileNotes } from "../../schemas/cluster-state.ts";
import type { LiveSynchronizer } from "../../schemas/synchronizer.ts";
import type { Signed } from "../catalog/envelope.ts";
import { omission } from "../catalog/source-index.ts";
import { printable } from "../text/printable.ts";
import { Approval } from "./approval.ts";
import { allowlistNames, type Compiled } from "./content.ts";
import { type Award, awardNames } from "./name-claims.ts";
import { fileId, selects } from "./paths.ts";
import { type PathRequest, requestsOf } from "./requests.ts";
import { usableVersions, type Versions } from "./versions.ts";

/** A file as the cluster stores it. */
export interface StoredFile {
  notes: FileNotes;
  entry?: Signed<Entry>;
}

export interface SyncInput {
  settings: ClusterSettings;
  synchronizers: readonly LiveSynchronizer[];
  /** By file id, as is `heard`. */
  stored: ReadonlyMap<string, StoredFile>;
  heard: ReadonlyMap<string, Signed<Entry>>;
  indexOf(source: string): Iterable<Signed<IndexPart>>;
  compile(entry: Signed<Entry>): Compiled;
  removalGraceMs: number;
  now: number;
}

export interface PlannedFile extends StoredFile {
  /** The catalog's newest word on it, which `entry` is behind if that could not be installed. */
  newest?: Entry;
  /** Why this cluster did not install a version that the pipeline accepted. */
  obstacle?: string;
}

export interface SyncPlan {
  /** Every file to store, by id. */
  files: Map<string, PlannedFile>;
  /** Each synchronizer's paths, by its uid. */
  requests: Map<string, PathRequest[]>;
  /** What to follow in the catalog. */
  selectors: Selector[];
}

/** Works out what a cluster should have installed. */
export function planSync(input: SyncInput): SyncPlan {
  const { settings, synchronizers } = input;
  const approval = new Approval(settings);
  const requests = new Map(
    synchronizers.map(({ metadata, spec }) => [metadata.uid, requestsOf(spec, settings, approval)]),
  );
  const always = requestsOf({ allowlistPaths: settings.alwaysInstall }, settings, approval);

  const candidates = [...knownFiles(input)].flatMap(([id, file]) => {
    const isAskedFor = (paths: PathRequest[] = []) =>
      paths.some(({ selections }) => selections.some((it) => selects(it, file)));
    const live = synchronizers.filter(({ metadata }) => isAskedFor(requests.get(metadata.uid)));
    const lingering = approval.allows(file) ? lingeringClaims(id, requests, input) : [];
    const isWanted = live.length > 0 || isAskedFor(always);
    if (!isWanted && lingering.length === 0) return [];
    const claims = [...live.map(({ metadata: { name, uid } }) => ({ name, uid })), ...lingering];
    return { id, file, claims, lingers: !isWanted, versions: versionsOf(id, file, input) };
  });

  const awards = awardNames(
    candidates.map(({ id, lingers, versions: { newest, fallback } }) => ({
      id,
      lingers,
      holds: new Set(allowlistNames(fallback?.value)),
      options: [...new Set([newest, fallback])].flatMap((entry) =>
        entry?.value.content && !input.compile(entry).error ? entry : [],
      ),
    })),
  );

  return {
    files: new Map(
      candidates.map((it) => [it.id, planFile(it.file, it.claims, it.versions, awards.get(it.id) ?? {}, input)]),
    ),
    requests,
    selectors: [
      ...[...requests.values(), always].flat().flatMap(({ selections }) => selections),
      ...candidates.filter(({ lingers }) => lingers).map(({ file }) => ({ ...file, below: false })),
    ],
  };
}

function knownFiles({ stored, heard }: SyncInput): Map<string, FileRef> {
  const files = [...[...stored.values()].map(({ notes }) => notes), ...[...heard.values()].map(({ value }) => value)];
  return new Map(files.map(({ source, path }) => [fileId({ source, path }), { source, path }]));
}

/** Helm deletes and recreates a hook on every upgrade, so a deleted synchronizer keeps its files for a while. */
function lingeringClaims(
  id: string,
  live: ReadonlyMap<string, unknown>,
  { stored, removalGraceMs, now }: SyncInput,
): Claim[] {
  return (stored.get(id)?.notes.claims ?? [])
    .filter(({ uid }) => !live.has(uid))
    .map((claim) => ({ ...claim, deletedAt: claim.deletedAt ?? now }))
    .filter(({ deletedAt }) => now < deletedAt + removalGraceMs);
}

function versionsOf(id: string, file: FileRef, { stored, heard, indexOf }: SyncInput): Versions {
  return usableVersions({
    held: stored.get(id)?.entry,
    heard: heard.get(id),
    omission: omission(indexOf(file.source), file.path),
    floor: stored.get(id)?.notes.floor,
  });
}

function planFile(
  file: FileRef,
  claims: Claim[],
  { newest, floor }: Versions,
  award: Award,
  input: SyncInput,
): PlannedFile {
  // An entry without content grants nothing, and is stored so that its refusal outlives a restart.
  const entry = award.entry ?? (newest?.value.content ? undefined : newest);
  const installed = allowlistNames(entry?.value);
  const meant = [...allowlistNames(newest?.value), ...(newest?.value.refusal?.names ?? [])];
  const clash =
    award.clash &&
    `the allowlist ${award.clash.name} is already installed from ${printable(award.clash.owner, 1100)}. Rename one of the two, or remove one.`;
  return {
    notes: { version: 1, ...file, floor, claims, failedNames: meant.filter((name) => !installed.includes(name)) },
    entry,
    newest: newest?.value,
    obstacle: (newest && input.compile(newest).error) ?? clash,
  };
}
