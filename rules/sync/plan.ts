import type { LiveSynchronizer } from "../../schemas/documents/synchronizer.ts";
import {
  type ClusterSettings,
  type Entry,
  type FileRef,
  type IndexPart,
  isTombstone,
  removalRetentionMs,
  type Selector,
} from "../../schemas/records/catalog.ts";
import type { Claim } from "../../schemas/records/cluster-state.ts";
import type { HoldCause } from "../../schemas/records/holds.ts";
import type { Invalidation } from "../allowlist/compiled.ts";
import { expiryNotice, hasLapsed } from "../allowlist/expiry.ts";
import { candidateHash, candidateIn, forWave, hashOf, withCandidate, withinWave } from "../catalog/candidates.ts";
import type { Signed } from "../catalog/envelope.ts";
import { fileId, selects } from "../catalog/paths.ts";
import { partOmitting } from "../catalog/source-index.ts";
import { unique } from "../text/order.ts";
import { printable } from "../text/printable.ts";
import { Approval } from "./approval.ts";
import { allowlistNames, type Compiled } from "./content.ts";
import { assignNames, type NameAssignment, type NameClaimant } from "./name-claims.ts";
import type { Objections } from "./objections.ts";
import { type PathRequest, requestsOf } from "./requests.ts";
import { type StoredFile, usableVersions, type Versions } from "./versions.ts";

export interface SyncInput {
  revoked: ReadonlyMap<string, Invalidation>;
  settings: ClusterSettings;
  synchronizers: readonly LiveSynchronizer[];
  /** By file id, as is `heard`. */
  stored: ReadonlyMap<string, StoredFile>;
  heard: ReadonlyMap<string, Signed<Entry>>;
  /** Whether the catalog has been read to its end for a selector. */
  hasRead(selector: Selector): boolean;
  indexOf(source: string): Iterable<Signed<IndexPart>>;
  compile(entry: Signed<Entry>): Compiled;
  objections: Objections;
  removalGraceMs: number;
  now: number;
}

export interface PlannedFile extends StoredFile {
  /** The catalog's newest word on it, which `entry` is behind if that could not be installed. */
  newest?: Entry;
  /** Why this cluster did not install a version that the pipeline accepted. */
  obstacle?: string;
  /** Why it will not take the newest candidate, in whichever wave that is. */
  objection?: string;
  /** Why what is installed admits nothing any more. */
  lapse?: string;
  /** Why what was installed has gone, if the catalog took it away. */
  loss?: HoldCause;
}

export interface SyncPlan {
  /** Every file to store, by id. */
  files: Map<string, PlannedFile>;
  /** Each synchronizer's paths, by its uid. */
  requests: Map<string, PathRequest[]>;
  /** What to follow in the catalog. */
  selectors: Selector[];
}

interface WantedFile {
  id: string;
  file: FileRef;
  claims: Claim[];
  /** Only a deleted synchronizer still wants it. */
  lingers: boolean;
  versions: Versions;
}

/** Works out what a cluster should have installed. */
export function planSync(input: SyncInput): SyncPlan {
  const { settings, synchronizers } = input;
  const approval = new Approval(settings);
  const requests = new Map(
    synchronizers.map(({ metadata, spec }) => [metadata.uid, requestsOf(spec, settings, approval)]),
  );
  const always = requestsOf({ allowlistPaths: settings.alwaysInstall }, settings, approval);

  const wanted = findWanted({ requests, always, approval }, input);
  const assignments = assignNames(wanted.map((it) => claimantOf(it, input)));
  return {
    files: new Map(wanted.map((it) => [it.id, planFile(it, assignments.get(it.id) ?? {}, input)])),
    requests,
    selectors: [
      ...[...requests.values(), always].flat().flatMap(({ selections }) => selections),
      ...wanted.filter(({ lingers }) => lingers).map(({ file }) => ({ ...file, below: false })),
    ],
  };
}

function findWanted(
  { requests, always, approval }: { requests: SyncPlan["requests"]; always: PathRequest[]; approval: Approval },
  input: SyncInput,
): WantedFile[] {
  return [...knownFiles(input)].flatMap(([id, file]) => {
    // A new file waits until all of its path is read, or a later upload could take a name from an earlier.
    const counts = (selector: Selector) => selects(selector, file) && (input.stored.has(id) || input.hasRead(selector));
    const isAskedFor = (paths: PathRequest[] = []) => paths.some(({ selections }) => selections.some(counts));
    const live = input.synchronizers.filter(({ metadata }) => isAskedFor(requests.get(metadata.uid)));
    const lingering = approval.allows(file) ? lingeringClaims(id, requests, input) : [];
    const isWanted = live.length > 0 || isAskedFor(always);
    if (!isWanted && lingering.length === 0) return [];

    const versions = versionsOf(id, file, input);
    const claims = [...live.map(({ metadata: { name, uid } }) => ({ name, uid })), ...lingering];
    return isWorthStoring(id, versions, input) ? { id, file, claims, lingers: !isWanted, versions } : [];
  });
}

/** A file that was here and has gone is remembered for a while, so that a replay cannot bring it back. */
function isWorthStoring(id: string, versions: Versions, input: SyncInput): boolean {
  const goneAt = goneSince(id, versions, input);
  return goneAt === undefined || (input.stored.has(id) && input.now < goneAt + removalRetentionMs);
}

function goneSince(id: string, { newest }: Versions, { stored, now }: SyncInput): number | undefined {
  return newest && !isTombstone(newest.value) ? undefined : (stored.get(id)?.notes.goneAt ?? now);
}

/** It would rather have the newest version than what it has, and that than the one which has been through the waves. */
function claimantOf({ id, lingers, versions: { newest, fallback } }: WantedFile, input: SyncInput): NameClaimant {
  const due = input.objections.declined.has(id) ? undefined : newest;
  const present = fallback && inNewestEntry(fallback, newest, input.settings);
  const stable = newest && withCandidate(newest, undefined);
  return {
    id,
    lingers,
    holds: new Set(allowlistNames(fallback?.value)),
    options: unique([due, present, stable]).flatMap((entry) =>
      entry?.value.content && !input.compile(entry).error ? entry : [],
    ),
  };
}

/** The installed version under the newest signature, while the entry still has that version. */
function inNewestEntry(installed: Signed<Entry>, newest: Signed<Entry> | undefined, settings: ClusterSettings) {
  const hash = hashOf(installed.value.content);
  const view = newest?.value.candidates && withinWave(newest, hash, settings);
  return view && hashOf(view.value.content) === hash ? view : installed;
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

function versionsOf(id: string, file: FileRef, { stored, heard, indexOf, settings }: SyncInput): Versions {
  const [had, told] = [stored.get(id)?.entry, heard.get(id)];
  return usableVersions({
    held: had && withinWave(had, candidateHash(had), settings),
    heard: told && forWave(told, settings),
    omission: partOmitting(indexOf(file.source), file.path),
    floor: stored.get(id)?.notes.floor,
  });
}

function planFile(
  { id, file, claims, versions }: WantedFile,
  assignment: NameAssignment,
  input: SyncInput,
): PlannedFile {
  const { newest, floor } = versions;
  // An entry without content grants nothing, and is stored so that its refusal outlives a restart.
  const entry = assignment.entry ?? (newest?.value.content ? undefined : newest);
  const installed = allowlistNames(entry?.value);
  const meant = [...allowlistNames(newest?.value), ...(newest?.value.refusal?.names ?? [])];
  const clash =
    assignment.clash &&
    `the allowlist ${assignment.clash.name} is already installed from ${printable(assignment.clash.owner, 1100)}. Rename one of the two, or remove one.`;
  const obstacle = (newest && input.compile(newest).error) ?? clash ?? input.objections.declined.get(id);
  const isNewestDue = newest && candidateIn(newest.value) === newest.value.candidates?.at(-1);
  return {
    notes: {
      version: 1,
      ...file,
      floor,
      claims,
      failedNames: meant.filter((name) => !installed.includes(name)),
      candidate: candidateHash(entry),
      goneAt: goneSince(id, versions, input),
    },
    entry,
    newest: newest?.value,
    obstacle,
    objection: input.objections.newest.get(id) ?? (isNewestDue ? clash : undefined),
    lapse: entry && lapseOf(input.compile(entry), input),
    loss: lossOf(id, versions, input),
  };
}

function lossOf(id: string, { newest }: Versions, { stored, indexOf }: SyncInput): HoldCause | undefined {
  const had = stored.get(id)?.entry?.value;
  if (!had?.content || newest?.value.content) return undefined;
  const { removal } = newest?.value ?? {};
  const wasRemoved = removal && removal.generation > had.generation;
  if (wasRemoved ? removal.reason === "untrusted" : newest && newest.value.trust !== had.trust) return "untrusted";
  if (!wasRemoved && newest?.value.candidates) return "replaced";
  const word = wasRemoved ? removal : partOmitting(indexOf(had.source), had.path)?.value;
  return word?.emptied ? "emptied" : "deleted";
}

function lapseOf({ allowlists }: Compiled, { revoked, now }: SyncInput): string | undefined {
  const name = allowlists.find(({ name }) => revoked.has(name))?.name;
  if (name) return `the allowlist ${name} ${revoked.get(name)?.why}. To undo that: hallpass revoke ${name} --lift`;
  const lapsed = allowlists.find(({ terms }) => hasLapsed(terms, now));
  return lapsed && `the allowlist ${lapsed.name} ${expiryNotice(lapsed.terms, now)}. Extend it, or remove it.`;
}
