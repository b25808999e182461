import type { Log } from "../../../clients/logs/log.ts";
import type { Lookups } from "../../../rules/review/review.ts";
import type { DecisionRecord } from "../../../schemas/records/reports.ts";

/** All that a review reads and writes. */
export interface ReviewSources extends Lookups {
  enforced: Lookups["enforced"] & { add(key: string): Promise<void>; remove(key: string): Promise<void> };
  /** Called for each decision on a workload that needs an allowlist. */
  record(decision: DecisionRecord, isDryRun: boolean): void;
  log: Log;
}
