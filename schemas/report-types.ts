import type * as z from "zod";
import { censusRecords } from "./census.ts";
import { inventoryRecords } from "./inventory.ts";
import { reports } from "./reports.ts";
import { batchesReport } from "./runtime-batch.ts";
import { tracingRecords } from "./tracing-status.ts";
import { useRecords } from "./use.ts";

export const reportTypes = {
  ...reports,
  inventory: inventoryRecords.report,
  tracing: tracingRecords.report,
  census: censusRecords.report,
  use: useRecords.report,
  runtime: batchesReport,
};
export type ReportKind = keyof typeof reportTypes;
export type ReportOf<Kind extends ReportKind> = z.infer<(typeof reportTypes)[Kind]["schema"]>;
