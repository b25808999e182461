import type { PipelineConfig } from "../../schemas/config/pipeline-config.ts";
import type { ClusterSettings, Entry, IndexPart } from "../../schemas/records/catalog.ts";
import type { ClusterFindings } from "../../schemas/records/findings.ts";
import type { Revocation } from "../../schemas/records/revocation.ts";
import type {
  ArchiveProgress,
  Bake,
  ClusterStatus,
  DelayedFile,
  ExportedFile,
  SourceStatus,
  WorkerSettings,
} from "../../schemas/records/state.ts";
import type { ClusterTracing } from "../../schemas/records/tracing-status.ts";
import type { Signed } from "../catalog/envelope.ts";

/** All that the pipeline has on record about a fleet, verified. */
export interface FleetRecords {
  config: PipelineConfig;
  /** Only those of configured sources. */
  entries: Signed<Entry>[];
  settings: Signed<ClusterSettings>[];
  indexes: Signed<IndexPart>[];
  revocations: Signed<Revocation>[];
  /** By target, the generation that is in the archive. */
  kept: Map<string, number>;
  archive: ArchiveProgress | undefined;
  /** Each cluster's shards, by its name. */
  statuses: Map<string, ClusterStatus[]>;
  /** By their keys in the pipeline's state. */
  exported: Map<string, ExportedFile>;
  /** By cluster. */
  tracing: Map<string, ClusterTracing>;
  findings: Signed<ClusterFindings>[];
  delays: DelayedFile[];
  sourceStatuses?: SourceStatus[];
  /** By file id. */
  bakes: Map<string, Bake>;
  workers: (WorkerSettings & { storedAt: number }) | undefined;
  /** When the catalog began, or its keys last changed. */
  since: number;
  /** By NATS's clock, if that can be read. */
  now: number;
  /** How far the reader's own clock is ahead of that. */
  aheadMs?: number;
}
