import { canonicalJson } from "../../schemas/canonical-json.ts";
import type { ClusterSettings, Content, HoldTerms } from "../../schemas/records/catalog.ts";
import type { HoldCause, ReportedHold } from "../../schemas/records/holds.ts";
import type { Allowlist } from "../allowlist/compiled.ts";
import { hasLapsed } from "../allowlist/expiry.ts";
import { candidateHash } from "../catalog/candidates.ts";
import type { Signed } from "../catalog/envelope.ts";
import { sha256 } from "../catalog/keys.ts";
import { fileId } from "../catalog/paths.ts";
import { unique } from "../text/order.ts";
import { keepsSigners } from "../upload/trust.ts";
import { allowlistNames } from "./content.ts";
import { type ClusterWorkloads, heldWorkloads } from "./held-workloads.ts";
import { sampleOf } from "./hold-reports.ts";
import { boundsOf, type Grant, type Hold, haveSameBounds, type InForce, limitsOf } from "./in-force.ts";
import type { PlannedFile } from "./plan.ts";
import { type Stranded, strandedBy } from "./stranded.ts";

export interface HoldInput {
  /** What is stored, and what is planned. */
  before: InForce;
  after: InForce;
  settings: Signed<ClusterSettings>;
  planned: ReadonlyMap<string, PlannedFile>;
  /** By `holdKey`. */
  holds: ReadonlyMap<string, Hold>;
  /** The ids of the holds that someone has ended. */
  released: ReadonlySet<string>;
  /** The names of the revoked allowlists. */
  revoked: { has(name: string): boolean };
  /** Nothing, while they are not known. */
  workloads(): ClusterWorkloads | undefined;
  removalGraceMs: number;
  now: number;
}

/** One string for each grant that a cluster could hold. */
export function holdKey({ entry, settings }: Grant): string {
  const { generation, content } = entry.value;
  const facts = [fileId(entry.value), generation, content?.upload.sha256, settings.value.generation];
  return sha256(JSON.stringify(facts)).slice(0, 32);
}

/** What the cluster is to hold, by `holdKey`: whatever is going, or has gone, that a workload cannot do without. */
export function planHolds(input: HoldInput): Map<string, Hold> {
  const open = [...new Map([...departures(input), ...input.holds])].flatMap(([key, hold]) => {
    const renewed = input.after.honours(hold) && withinTerms(hold, input);
    return renewed ? [[key, renewed] as const] : [];
  });
  const workloads = open.length > 0 ? input.workloads() : undefined;
  if (!workloads) return new Map(open);

  const { after, now } = input;
  const leaving = new Map(open.map(([key, hold]) => [key, after.heldBy(hold)]));
  const stranded = strandedBy(leaving, after, workloads.dependents, now);
  return new Map(
    open.flatMap(([key, hold]) => {
      const next = withDependents(hold, stranded.get(key) ?? [], workloads, input);
      return next ? [[key, next] as const] : [];
    }),
  );
}

/** Each grant that the plan takes away or changes starts as a hold, whose workloads are yet to be found. */
function* departures(input: HoldInput): Iterable<[string, Hold]> {
  const { before, after, now } = input;
  for (const [id, grant] of before.grants) {
    const next = after.grants.get(id);
    if (next && isSameVersion(grant, next) && haveSameBounds(boundsOf(grant), boundsOf(next))) continue;
    const cause = next ? (isSameVersion(grant, next) ? "rebound" : "replaced") : whyGone(grant, input);
    if (cause !== "emptied" && allowlistNames(grant.entry.value).length === 0) continue;
    yield [
      holdKey(grant),
      { ...grant, notes: { version: 1, cause, since: now, until: now, candidate: candidateHash(grant.entry) } },
    ];
  }
}

function isSameVersion({ entry: a }: Grant, { entry: b }: Grant): boolean {
  const gist = (content?: Content) => `${content?.upload.sha256} ${content?.requires}`;
  return a === b || gist(a.value.content) === gist(b.value.content);
}

function whyGone({ entry }: Grant, { settings, planned }: HoldInput): HoldCause {
  if (!limitsOf(settings).approval.allows(entry.value)) return "unapproved";
  const file = planned.get(fileId(entry.value));
  return file ? (file.loss ?? "replaced") : "unrequested";
}

/** The hold with its end, unless that has come or something has ended it sooner. */
function withinTerms(hold: Hold, input: HoldInput): Hold | undefined {
  const [{ entry, notes }, { now }] = [hold, input];
  // A source that has left the configuration keeps the terms that it had.
  const terms = [input.settings, hold.settings]
    .flatMap(({ value }) => value.holds)
    .find(({ source }) => source === entry.value.source);
  if (!terms || !keepsItsSigners(hold, terms, input) || input.released.has(holdId(hold))) return undefined;
  // The clock has been set back. The start stays as it is, since either reading may be the wrong one.
  const until = notes.since > now ? Math.min(notes.until, now + terms.ms) : notes.since + terms.ms;
  if (now >= until) return undefined;

  const names = notes.allowlists ?? allowlistNames(entry.value);
  if (names.length > 0 && names.every((name) => isSettled(name, hold, input))) return undefined;
  return { ...hold, notes: { ...notes, until } };
}

/** New trust settings may have withdrawn a signer. A removal can tell of them before the cluster's settings do. */
function keepsItsSigners({ entry: { value }, notes }: Hold, terms: HoldTerms, { planned }: HoldInput): boolean {
  if (terms.trust === value.trust && notes.cause !== "untrusted") return true;
  const { signers } = terms.trust === value.trust ? (planned.get(fileId(value))?.newest?.removal ?? {}) : terms;
  return signers !== undefined && value.content !== undefined && keepsSigners(value.content, signers);
}

/** An allowlist is not held against a revocation or an expiry, and need not be beside a copy of itself. */
function isSettled(name: string, hold: Hold, { after, revoked, now }: HoldInput): boolean {
  if (revoked.has(name)) return true;
  const current = after.index.get(name);
  if (!current) return false;
  if (hasLapsed(current.terms, now)) return true;
  // Comparing compiles both, which is not worth it for every upload.
  const held = hold.notes.allowlists && after.allowlistsOf(hold).find((it) => it.name === name);
  return held !== undefined && isCopy(held, current);
}

function isCopy(a: Allowlist, b: Allowlist): boolean {
  return (
    a.terms.digestsOnly === b.terms.digestsOnly &&
    haveSameBounds(a.terms.bounds, b.terms.bounds) &&
    canonicalJson(a.document) === canonicalJson(b.document)
  );
}

/** The hold with the workloads that still need it, unless none does. */
function withDependents(hold: Hold, all: Stranded[], cluster: ClusterWorkloads, input: HoldInput): Hold | undefined {
  const { notes } = hold;
  const stranded = all.filter(({ allowlist }) => !isSettled(allowlist.name, hold, input));
  const dependents = stranded.map(({ dependent }) => dependent);
  const workloads = heldWorkloads(notes.workloads ?? [], dependents, cluster, input);
  // With no workload to go by, such a hold waits for its file to return.
  const isUnconditional = notes.cause === "emptied" || notes.workloads?.length === 0;
  if (workloads.length === 0 && (!isUnconditional || input.after.isSuperseded(hold))) return undefined;

  const kept = notes.allowlists ?? (notes.cause === "emptied" ? allowlistNames(hold.entry.value) : []);
  const allowlists = unique([...kept, ...stranded.map(({ allowlist }) => allowlist.name)]);
  return { ...hold, notes: { ...notes, allowlists, workloads } };
}

/** The same grant may be held again later, and an old release must not end that hold. */
function holdId(hold: Hold): string {
  return sha256(`${holdKey(hold)} ${hold.notes.since}`).slice(0, 16);
}

export function reportOf(hold: Hold): ReportedHold {
  const { source, path, generation, content } = hold.entry.value;
  const { cause, until, allowlists = allowlistNames(hold.entry.value), workloads } = hold.notes;
  const version = { source, path, generation, sha256: content?.upload.sha256 };
  return { ...version, id: holdId(hold), cause, until, allowlists, workloads: workloads && sampleOf(workloads) };
}
