import type { EventData, HallpassEvent } from "../../schemas/messages/events.ts";
import { describeApprovers } from "../approvals/quorum.ts";
import { fileId } from "../catalog/paths.ts";
import { formatProblem } from "../documents/problems.ts";
import { describeHold } from "../sync/hold-reports.ts";
import { pluralize, truncateList } from "../text/printable.ts";
import { describeWorkload } from "../workload/workload.ts";
import { describeDrops, describeRuntime } from "./describe-runtime.ts";

const noSample = { count: 0, first: [] };

/** What happened, in one line. */
export function describeEvent({ type, data }: HallpassEvent): string {
  switch (type) {
    case "io.hallpass.verified.v1":
      return `${fileId(data)}: ${describeApproval(data)}${pluralize(data.images.length, "verified digest")}, ${pluralize(data.warnings.length, "warning")}${data.change ? `, change: ${data.change}` : ""}`;
    case "io.hallpass.refused.v1":
      return truncateList(
        data.problems.map((problem) => formatProblem(fileId(data), problem)),
        1,
      ).join(" ");
    case "io.hallpass.published.v1":
      return `${fileId(data)}: generation ${data.generation}, with ${[...data.allowlists, ...data.policies].join(", ")}`;
    case "io.hallpass.removed.v1":
      return `${fileId(data)}: ${data.reason}, with ${data.allowlists.join(", ")}`;
    case "io.hallpass.expiring.v1":
      return `${fileId(data)}: ${data.allowlist} expires at ${data.expiresAt}`;
    case "io.hallpass.installed.v1":
      return `${data.cluster}: ${fileId(data)}, generation ${data.generation}`;
    case "io.hallpass.admitted.v1":
      return `${data.cluster}: ${describeWorkload(data.workload)}, by ${data.allowlist}`;
    case "io.hallpass.static.v1":
      return `${data.cluster}: ${describeWorkload(data.workload)} needs ${data.needs.join(", ")}, and its node runs it regardless`;
    case "io.hallpass.connection.v1":
      return `${data.cluster}: ${data.action} by ${data.user} on ${describeWorkload(data.workload)} is ${data.permitted ? "permitted" : `against no-connect (${data.mode})`}`;
    case "io.hallpass.break-glass.v1":
      return `${data.cluster}: ${data.action} by ${data.user} on ${describeWorkload(data.workload)}, as a member of ${data.group}`;
    case "io.hallpass.held.v1":
      return `${data.cluster}: ${fileId(data)} is ${describeHold({ workloads: noSample, ...data, until: Date.parse(data.until) })}`;
    case "io.hallpass.released.v1":
      return `${data.cluster}: ${fileId(data)}, by ${data.by}${data.reason && `: ${data.reason}`}`;
    case "io.hallpass.promoted.v1":
    case "io.hallpass.halted.v1":
    case "io.hallpass.undone.v1":
      return `${fileId(data)}: ${data.wave ? `in wave ${data.wave}` : "in every wave"}, by ${data.by}${data.reason && `: ${data.reason}`}`;
    case "io.hallpass.restored.v1":
      return `${fileId(data)}: by ${data.by}${data.reason && `: ${data.reason}`}`;
    case "io.hallpass.holdings.v1":
      return `${data.cluster}: ${pluralize(data.files.length, "file")} and ${pluralize(data.revoked.length, "revocation")} in force`;
    case "io.hallpass.revoked.v1":
    case "io.hallpass.lifted.v1":
      return `${data.target}, by ${data.by}${data.reason && `: ${data.reason}`}`;
    case "io.hallpass.finding.v1":
    case "io.hallpass.cleared.v1":
      return `${data.cluster}: ${describeWorkload(data.workload)}: ${data.message}`;
    case "io.hallpass.unpinned.v1":
      return `${data.cluster}: ${describeWorkload(data.workload)} runs ${data.image}, which ${data.allowlist} admits by name`;
    case "io.hallpass.runtime.v1":
      return describeRuntime(data);
    case "io.hallpass.dropped.v1":
      return describeDrops(data);
    case "io.hallpass.denied.v1":
      return `${data.cluster}: ${describeWorkload(data.workload)} needs ${data.needs.join(", ")}${data.mode === "enforce" ? "" : ` (not blocked: ${data.mode})`}`;
  }
}

function describeApproval({ approvedBy, signedBy }: EventData<"verified">): string {
  if (!signedBy) return "";
  return `approved by ${describeApprovers(approvedBy) || signedBy}, `;
}

/** The allowlists that an event names. */
export function allowlistsOf({ data }: HallpassEvent): string[] {
  if ("allowlists" in data) return data.allowlists;
  if ("allowlist" in data) return [data.allowlist, ...("grants" in data ? data.grants.map((it) => it.allowlist) : [])];
  if ("process" in data) return data.pod?.allowlists ?? [];
  if ("target" in data) return [data.target];
  return "closest" in data && data.closest ? [data.closest] : [];
}
