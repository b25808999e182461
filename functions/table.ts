import { refreshAdvisories } from "./advisories/refresh-advisories.ts";
import { archiveEvents } from "./archive/archive-events.ts";
import { detectDrift } from "./drift/detect-drift.ts";
import { exportGke } from "./export-gke.ts";
import { publish } from "./publish.ts";
import { reconcile } from "./reconcile/reconcile.ts";
import { recordCensus } from "./reports/record-census.ts";
import { recordDecisions } from "./reports/record-decisions.ts";
import { recordInventory } from "./reports/record-inventory.ts";
import { recordRuntime } from "./reports/record-runtime.ts";
import { recordStatus } from "./reports/record-status.ts";
import { recordTracing } from "./reports/record-tracing.ts";
import { recordUse } from "./reports/record-use.ts";
import { keepRevocations } from "./revocations/keep-revocations.ts";
import { advanceRollouts } from "./rollouts/advance-rollouts.ts";
import { keepRollouts } from "./rollouts/keep-rollouts.ts";
import type { PipelineFunction } from "./runtime/function.ts";
import { verifyImages } from "./verify/verify-images.ts";
import { verifyUpload } from "./verify/verify-upload.ts";

/** Every function. Hosts derive their consumers and schedules from this table. */
export const functions: readonly PipelineFunction[] = [
  verifyUpload,
  verifyImages,
  publish,
  reconcile,
  exportGke,
  recordStatus,
  recordDecisions,
  recordInventory,
  recordTracing,
  recordRuntime,
  recordCensus,
  recordUse,
  refreshAdvisories,
  detectDrift,
  keepRevocations,
  advanceRollouts,
  keepRollouts,
  archiveEvents,
];
