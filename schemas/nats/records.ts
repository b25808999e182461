import type * as z from "zod";
import { idOfBuild, idOfFunctionPart } from "../images/build.ts";
import { advisoryPart, advisoryRefresh } from "../records/advisories.ts";
import {
  clusterSettings,
  entry,
  type FileRef,
  indexPart,
  isTombstone,
  keyList,
  removalRetentionMs,
  writtenAt,
} from "../records/catalog.ts";
import { type SignedType, signedType } from "../records/envelope.ts";
import { clusterFindings } from "../records/findings.ts";
import { holdRelease } from "../records/holds.ts";
import { nodeRetentionMs, storedBuild, storedFunctions, storedPart } from "../records/inventory.ts";
import { revocation } from "../records/revocation.ts";
import { movedSignature, spentSignature } from "../records/signatures.ts";
import * as state from "../records/state.ts";
import { clusterTracing } from "../records/tracing-status.ts";
import { idOfHistory, nodeUse, useHistory } from "../records/use.ts";
import { storedWorkloadSummary } from "../records/workload-summary.ts";
import { unitMs } from "../time.ts";
import { encodeToken, fileKey } from "./subjects.ts";

export type StoreName = "catalog" | "state";

interface Columns<T, Id> {
  /** Clusters have DNS labels for names, which are safe as tokens. Other text needs `encodeToken`. */
  key: (id: Id) => string;
  /** Matches all its keys, or those of one cluster, source or export. */
  filter: (scope?: string) => string;
  /** By default, a pipeline key. */
  signer?: "root" | "pipeline";
  /** After this time a value no longer counts. NATS also drops any in the state that has not been written for 30 days. */
  expiresAt?: (value: T) => number;
}

/** A value counts only under its own key. One that is not its own id needs `idOf`, which is null if it holds no id. */
type Row<T, Id> = Columns<T, Id> &
  ({ key: (value: NoInfer<T>) => string; idOf?: undefined } | { idOf: ((value: T) => NoInfer<Id>) | null });

export interface RecordType<T, Id = never, Store = StoreName> extends SignedType<T>, Required<Columns<T, Id>> {
  store: Store;
  belongsAt: (key: string, value: T) => boolean;
}

function storedIn<Store extends StoreName>(store: Store) {
  return <T, Id>(name: string, schema: z.ZodType<T>, row: Row<T, Id>): RecordType<T, Id, Store> => ({
    ...signedType(name, schema),
    store,
    signer: "pipeline",
    expiresAt: () => Number.POSITIVE_INFINITY,
    belongsAt: (key, value) =>
      row.idOf === null || key === (row.idOf === undefined ? row.key(value) : row.key(row.idOf(value))),
    ...row,
  });
}

const [inCatalog, inState] = [storedIn("catalog"), storedIn("state")];
const singleton = (key: string): Columns<unknown, void> & { idOf: null } => ({
  key: () => key,
  idOf: null,
  filter: () => key,
});

/** Every stored record. Clusters read the catalog. The state is the pipeline's own, and can all be made again. */
export const records = {
  keyList: inCatalog("key-list", keyList, { ...singleton("keys"), signer: "root" }),
  clusterSettings: inCatalog("cluster-settings", clusterSettings, {
    key: (id: { cluster: string }) => `clusters.${encodeToken(id.cluster)}`,
    filter: () => "clusters.>",
  }),
  revocation: inCatalog("revocation", revocation, {
    key: (id: { target: string }) => `revocations.${encodeToken(id.target)}`,
    filter: () => "revocations.*",
  }),
  holdRelease: inCatalog("hold-release", holdRelease, {
    key: (id: { cluster: string }) => `releases.${encodeToken(id.cluster)}`,
    filter: () => "releases.*",
  }),
  entry: inCatalog("entry", entry, {
    key: fileKey,
    filter: () => "files.>",
    expiresAt: (it) => (isTombstone(it) ? writtenAt(it) + removalRetentionMs : Number.POSITIVE_INFINITY),
  }),
  indexPart: inCatalog("index", indexPart, {
    key: (id: { source: string; part: number }) => `index.${encodeToken(id.source)}.${id.part}`,
    filter: (source) => (source === undefined ? "index.>" : `index.${encodeToken(source)}.*`),
  }),

  clusterStatus: inState("cluster-status", state.clusterStatus, {
    key: (id: { cluster: string; shard: number }) => `clusters.${id.cluster}.${id.shard}`,
    idOf: ({ report }) => report,
    filter: () => "clusters.>",
  }),
  tracing: inState("cluster-tracing", clusterTracing, {
    key: (id: { cluster: string }) => `tracing.${id.cluster}`,
    filter: () => "tracing.*",
  }),
  census: inState("census", storedWorkloadSummary, {
    key: (id: { cluster: string; part: number }) => `census.${id.cluster}.${id.part}`,
    filter: (cluster = "*") => `census.${cluster}.*`,
  }),
  findings: inState("findings", clusterFindings, {
    key: (id: { cluster: string }) => `findings.${id.cluster}`,
    filter: () => "findings.*",
  }),
  nodeInventory: inState("node-inventory", storedPart, {
    key: (id: { cluster: string; node: string; part: number }) =>
      `nodes.${id.cluster}.${encodeToken(id.node)}.${id.part}`,
    filter: (cluster = "*") => `nodes.${cluster}.>`,
    expiresAt: ({ reportedAt, heardAt }) => Math.min(reportedAt, heardAt) + nodeRetentionMs,
  }),
  build: inState("build", storedBuild, {
    key: (id: { hash: string }) => `builds.${id.hash}`,
    idOf: ({ build }) => ({ hash: idOfBuild(build) }),
    filter: () => "builds.*",
  }),
  functions: inState("functions", storedFunctions, {
    key: (id: { hash: string }) => `functions.${id.hash}`,
    idOf: ({ part }) => ({ hash: idOfFunctionPart(part) }),
    filter: () => "functions.*",
  }),
  nodeUse: inState("node-use", nodeUse, {
    key: (id: { cluster: string; node: string }) => `use.${id.cluster}.nodes.${encodeToken(id.node)}`,
    filter: (cluster = "*") => `use.${cluster}.nodes.*`,
  }),
  useHistory: inState("use-history", useHistory, {
    key: (id: { cluster: string; hash: string }) => `use.${id.cluster}.history.${id.hash}`,
    idOf: (it) => ({ cluster: it.cluster, hash: idOfHistory(it) }),
    filter: (cluster = "*") => `use.${cluster}.history.*`,
  }),
  advisoryRefresh: inState("advisory-refresh", advisoryRefresh, {
    key: (id: { ecosystem: string }) => `osv.${encodeToken(id.ecosystem)}`,
    filter: () => "osv.*",
  }),
  advisoryPart: inState("advisory-part", advisoryPart, {
    key: (id: { ecosystem: string; hash: string; part: number }) =>
      `osv.${encodeToken(id.ecosystem)}.${id.hash}.${id.part}`,
    filter: (ecosystem) => `osv.${ecosystem === undefined ? "*" : encodeToken(ecosystem)}.*.*`,
  }),
  exportedFile: inState("exported-file", state.exportedFile, {
    key: (id: FileRef & { export: string }) => `exports.${id.export}.${fileKey(id)}`,
    filter: (name = "*") => `exports.${name}.>`,
  }),
  delayedFile: inState("delayed-file", state.delayedFile, {
    key: (id: FileRef) => `delays.${fileKey(id)}`,
    filter: () => "delays.>",
  }),
  earlierVersion: inState("earlier-version", state.earlierVersion, {
    key: (id: FileRef) => `earlier.${fileKey(id)}`,
    filter: () => "earlier.>",
  }),
  bake: inState("bake", state.bake, { key: (id: FileRef) => `bakes.${fileKey(id)}`, filter: () => "bakes.>" }),
  keptRevocation: inState("kept-revocation", state.keptRevocation, {
    key: (id: { target: string }) => `kept.${encodeToken(id.target)}`,
    filter: () => "kept.*",
  }),
  /** It is here only until the archive has it. */
  spentSignature: inState("spent-signature", spentSignature, {
    key: (id: { file: string; id: string }) => `spent.${id.file}.${id.id}`,
    filter: (file = "*") => `spent.${file}.*`,
  }),
  movedSignature: inState("moved-signature", movedSignature, {
    key: (id: { file: string; id: string }) => `moved.${id.file}.${id.id}`,
    filter: () => "moved.>",
    expiresAt: ({ at }) => at + 10 * unitMs.m,
  }),
  cachedImage: inState("cached-image", state.cachedImage, {
    key: (id: { hash: string }) => `images.${id.hash}`,
    idOf: null,
    filter: () => "images.*",
    expiresAt: ({ checkedAt }) => checkedAt + unitMs.d,
  }),
  expiryNotice: inState("notice", state.notice, {
    key: (id: { hash: string }) => `notices.${id.hash}`,
    idOf: null,
    filter: () => "notices.*",
  }),
  claimedTick: inState("claimed-tick", state.claimedTick, {
    key: (id: { name: string }) => `ticks.${id.name}`,
    idOf: null,
    filter: () => "ticks.*",
  }),
  workerSettings: inState("worker-settings", state.workerSettings, {
    ...singleton("workers"),
    expiresAt: ({ seenAt, holdsMs = state.workerSettingsMs }) => seenAt + holdsMs,
  }),
  lastRun: inState("last-run", state.lastRun, {
    key: (id: { name: string }) => `runs.${id.name}`,
    filter: () => "runs.*",
  }),
  sourceStatus: inState("source-status", state.sourceStatus, {
    key: (id: { source: string }) => `sources.${id.source}`,
    filter: () => "sources.*",
  }),
  eventsArchived: inState("archive-progress", state.archiveProgress, singleton("archive")),
  runtimeEventsArchived: inState("archive-progress", state.archiveProgress, singleton("runtime-archive")),
  /** The catalog has had the archive's revocations. */
  revocationsMerged: inState("notice", state.notice, singleton("merged")),
  /** The catalog has had the archive's rollouts. */
  rolloutsRestored: inState("notice", state.notice, singleton("restored")),
};

export type RecordName = keyof typeof records;
export type RecordOf<Name extends RecordName> = z.infer<(typeof records)[Name]["schema"]>;
