import {
  type HoldCause,
  maxWorkloadsListed,
  type ReportedHold,
  type WorkloadSample,
} from "../../schemas/records/holds.ts";
import type { StatusReport } from "../../schemas/records/reports.ts";
import type { WorkloadRef } from "../../schemas/records/workload-summary.ts";
import { toTheSecond } from "../../schemas/time.ts";
import { printable } from "../text/printable.ts";
import { describeWorkload } from "../workload/workload.ts";

export const holdReasons: Record<HoldCause, string> = {
  deleted: "the file was deleted",
  emptied: "the whole source was emptied",
  replaced: "the current version does not admit all that this one did",
  untrusted: "the file does not pass its source's new trust settings",
  unapproved: "the path is no longer approved",
  unrequested: "nothing asks for the path any more",
  rebound: "the path's bindings were narrowed",
};

export function sampleOf(workloads: readonly WorkloadRef[]): WorkloadSample {
  const first = workloads
    .slice(0, maxWorkloadsListed)
    .map(({ namespace, kind, name }) => ({ namespace, kind: printable(kind, 63), name: printable(name, 253) }));
  return { count: workloads.length, first };
}

/** `DaemonSet tools/agent, and 2 more` */
export function describeSample({ count, first }: WorkloadSample, most = 3): string {
  const named = first.slice(0, most).map(describeWorkload);
  return [...named, ...(count > named.length ? [`and ${count - named.length} more`] : [])].join(", ");
}

export function describeHold({ cause, until, workloads }: Pick<ReportedHold, "cause" | "until" | "workloads">): string {
  const whose = workloads?.count ? ` for ${describeSample(workloads)}` : "";
  const doubt = workloads ? "" : ", and the workloads that depend on it are not known";
  return `held until ${toTheSecond(until)}${whose}, since ${holdReasons[cause]}${doubt}`;
}

/** With those that a stored report of release 0.1.0 has among its files. */
export function holdsIn({ holds, files }: Pick<StatusReport, "holds" | "files">): ReportedHold[] {
  const earlier = files.flatMap(({ source, path, installed, heldUntil: until }): ReportedHold | [] =>
    installed && until ? { source, path, ...installed, cause: "deleted", until, allowlists: [] } : [],
  );
  return [...holds, ...earlier];
}
