import type { LiveObject } from "../../../clients/kubernetes/resources.ts";
import type { Log } from "../../../clients/logs/log.ts";
import type { Rigour } from "../../../rules/admission/enforcement.ts";
import { auditAnnotationsOf, type Circumstances } from "../../../rules/admission/record.ts";
import type { MayUse } from "../../../rules/holders/holders.ts";
import type { AllowlistIndex } from "../../../rules/matching/allowlist-index.ts";
import type { Redactor } from "../../../rules/text/redaction.ts";
import type { Workload } from "../../../rules/workload/workload.ts";
import type { AdmissionRequest, AdmissionResponse } from "../../../schemas/admission-review.ts";
import type { DecisionRecord } from "../../../schemas/reports.ts";
import type { Owner } from "../../../schemas/workload.ts";

/** All that a review reads and writes. The verdict on a controller's pod comes from memory alone. */
export interface ReviewSources {
  allowlists(): AllowlistIndex;
  absence(name: string): string;
  /** A running pod. It may be left out if it needs no allowlist. */
  pod(namespace: string, name: string): Promise<Workload | undefined>;
  /** Any pod, as the API server has it now. */
  livePod(namespace: string, name: string): Promise<LiveObject | undefined>;
  mayUse: MayUse;
  /** The pods and templates that take in a ConfigMap or a Secret, and need an allowlist of their own. */
  consumersOf(input: string): Workload[];
  /** The controllers in `kube-system` that people sent, as `KIND/NAME`. */
  enforced: { list(): readonly string[]; add(key: string): Promise<void>; remove(key: string): Promise<void> };
  /** A controller's template, if it can be had quickly. It serves only to explain a denial. */
  template(namespace: string, owner: Owner): Promise<Workload | undefined>;
  /** Called for each decision on a workload that needs an allowlist. */
  record(decision: DecisionRecord, isDryRun: boolean): void;
  now(): number;
  log: Log;
}

export type Answer = AdmissionResponse | Promise<AdmissionResponse>;

/** One request, and the settings of its namespace. */
export interface Review extends Rigour {
  request: AdmissionRequest;
  sources: ReviewSources;
  /** Takes out what the cluster is known to inject. */
  overlook(workload: Workload): Workload;
  redactor: Redactor;
  /** Whether workloads may run in this namespace with no allowlist, as add-ons. */
  hasAddons: boolean;
  /** Where the mode is `enforce`: the break-glass group that the requester is in. */
  emergencyGroup: string | undefined;
}

export function audited(review: Review): Review {
  return { ...review, mode: "audit", emergencyGroup: undefined };
}

export function circumstancesOf({ request, mode, sources, redactor }: Review): Circumstances {
  return { user: request.userInfo?.username, mode, now: sources.now(), redactor };
}

/** Records a decision, and returns the same facts for the API server's audit log. */
export function record(decision: DecisionRecord, { sources, request }: Review): Record<string, string> {
  sources.record(decision, request.dryRun ?? false);
  return auditAnnotationsOf(decision);
}
