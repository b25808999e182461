import type * as z from "zod";
import { type SignedType, signedType } from "../records/envelope.ts";
import { inventoryReport } from "../records/inventory.ts";
import { decisionsReport, statusReport } from "../records/reports.ts";
import { runtimeReport } from "../records/runtime-batch.ts";
import { tracingReport } from "../records/tracing-status.ts";
import { useReport } from "../records/use.ts";
import { workloadSummaryPart } from "../records/workload-summary.ts";
import { streams, subjects } from "./subjects.ts";

export interface ReportType<T> extends SignedType<T> {
  kind: string;
  /** Where they wait. */
  stream: string;
  subject: (cluster: string) => string;
}

function reportType<T extends { cluster: string }>(kind: string, schema: z.ZodType<T>): ReportType<T> {
  const subject = (cluster: string) => subjects.reports(cluster, kind);
  return { ...signedType(`${kind}-report`, schema), kind, stream: streams.reports, subject };
}

/** Every kind of report. A cluster's NATS account may publish to its own subject of each, and to no other. */
export const reportTypes = {
  status: reportType("status", statusReport),
  decisions: reportType("decisions", decisionsReport),
  inventory: reportType("inventory", inventoryReport),
  tracing: reportType("tracing", tracingReport),
  census: reportType("census", workloadSummaryPart),
  use: reportType("use", useReport),
  runtime: {
    ...reportType("runtime", runtimeReport),
    stream: streams.runtimeReports,
    subject: subjects.runtimeReports,
  },
};

export type ReportKind = keyof typeof reportTypes;
export type ReportOf<Kind extends ReportKind> = z.infer<(typeof reportTypes)[Kind]["schema"]>;
