import type { DecisionRecord } from "../../../schemas/reports.ts";
import type { AgentContext } from "../context.ts";
import { DecisionReporter } from "../reports/decisions.ts";
import type { ReviewSources } from "./sources.ts";

const messages: Record<DecisionRecord["outcome"], string> = {
  admitted: "an allowlist admitted a workload",
  denied: "no allowlist admits a workload",
  static: "a node runs a static pod that needs an allowlist",
  connection: "a connection to a pod that needs an allowlist",
  "break-glass": "someone broke the glass",
};

/** Logs each decision. Unless it is a dry run's, it also counts it and reports it to the pipeline. */
export function createRecorder(context: AgentContext): { record: ReviewSources["record"]; close(): Promise<void> } {
  const { log, send, probes } = context;
  const reporter = send && new DecisionReporter(send, context);
  const count = probes.metrics.counter(
    "admission_decisions_total",
    "Decisions on workloads that need an allowlist.",
    ["outcome", "mode"],
    [["break-glass", "enforce"]],
  );
  probes.metrics.gauge(
    "admission_unreported_total",
    "Decisions that were dropped before NATS took them.",
    () => reporter?.droppedInAll ?? 0,
  );

  return {
    record(decision, dryRun) {
      log.info({ decision, dryRun }, messages[decision.outcome]);
      if (dryRun) return;
      const isRefusal = decision.outcome === "connection" && !decision.permitted;
      count(isRefusal ? "no-connect" : decision.outcome, decision.mode);
      reporter?.record(decision);
    },
    close: async () => reporter?.close(),
  };
}
