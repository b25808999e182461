import type { Log } from "../../../clients/logs/log.ts";
import { decide, expiryWarnings } from "../../../rules/admission/decide.ts";
import { namespaceOverrides, type Rigour } from "../../../rules/admission/enforcement.ts";
import { explainDenial } from "../../../rules/admission/explain.ts";
import { isHarmlessUpdate } from "../../../rules/admission/harmless-update.ts";
import { recordOf } from "../../../rules/admission/record.ts";
import { formatField } from "../../../rules/documents/problems.ts";
import { valueAt, withoutUnset } from "../../../rules/documents/values.ts";
import type { AllowlistIndex } from "../../../rules/matching/allowlist-index.ts";
import { printable } from "../../../rules/text/printable.ts";
import { readWorkload } from "../../../rules/workload/read.ts";
import { describeWorkload, type Workload } from "../../../rules/workload/workload.ts";
import type { AdmissionRequest, AdmissionResponse } from "../../../schemas/admission-review.ts";
import { agentUser, type ClusterAgentConfig } from "../../../schemas/agent-config.ts";
import { HallpassError, messageOf } from "../../../schemas/errors.ts";
import { gkeGroup } from "../../../schemas/markers.ts";
import type { Mode } from "../../../schemas/profiles.ts";
import type { DecisionRecord } from "../../../schemas/reports.ts";
import { type WorkloadKind, workloadKinds } from "../../../schemas/workload.ts";

export interface ReviewSources {
  allowlists(): AllowlistIndex;
  absence(name: string): string;
  /** Called for each workload that needs an allowlist, except in a dry run. */
  record?(decision: DecisionRecord): void;
  now(): number;
  log: Log;
}

export type Reviewer = (request: AdmissionRequest) => AdmissionResponse;

export const handMadeRefusal =
  "A WorkloadAllowlist is only a view of a verified file, and one made or edited by hand would grant nothing. " +
  "Upload the file to a source's bucket, and name its path in an AllowlistSynchronizer.";

const allow: AdmissionResponse = { allowed: true };

/** Decides reviews from memory. It never throws: a review that goes wrong is treated as a violation. */
export function createReviewer(
  config: Pick<ClusterAgentConfig, "enforcement" | "namespace" | "serviceAccount">,
  sources: ReviewSources,
): Reviewer {
  const overrides = namespaceOverrides(config.enforcement);
  return (request) => {
    const { kind, operation, namespace = "" } = request;
    if (operation === "DELETE") return allow;
    if (kind.group === gkeGroup && kind.kind === "WorkloadAllowlist") return reviewView(request, agentUser(config));
    if (namespace === config.namespace) return allow;

    const rigour = overrides.get(namespace) ?? config.enforcement;
    try {
      return reviewWorkload(request, rigour, sources);
    } catch (error) {
      sources.log.error({ uid: request.uid, error: messageOf(error) }, "could not review a request");
      return violation(rigour.mode, [`Hallpass could not review this request: ${printable(messageOf(error), 1000)}`]);
    }
  };
}

/** The garbage collector must be able to take its finalizer off one that is being deleted. */
function reviewView({ userInfo, oldObject }: AdmissionRequest, agent: string): AdmissionResponse {
  const isGoing = Boolean(valueAt(oldObject, ["metadata", "deletionTimestamp"]));
  return userInfo?.username === agent || isGoing ? allow : deny(handMadeRefusal);
}

function reviewWorkload(
  request: AdmissionRequest,
  { profile, mode }: Rigour,
  sources: ReviewSources,
): AdmissionResponse {
  const kind = workloadKinds.find(({ group, kind }) => group === request.kind.group && kind === request.kind.kind);
  if (!kind) throw new HallpassError("invalid", `${request.kind.kind} is not a workload. Check the webhook's rules.`);
  if (request.operation === "UPDATE" && isHarmlessUpdate(kind, request.oldObject, request.object)) return allow;

  const now = sources.now();
  const workload = workloadOf(kind, request);
  const decision = decide(workload, { profile, allowlists: sources.allowlists() }, now);
  if (decision.allowed && !decision.allowlist) return allow;

  if (!request.dryRun) sources.record?.(recordOf(workload, decision, { user: request.userInfo?.username, mode, now }));
  const facts = {
    workload: describeWorkload(workload),
    user: request.userInfo?.username,
    mode,
    dryRun: request.dryRun,
  };
  if (decision.allowed) {
    const allowlist = decision.allowlist?.name ?? "";
    sources.log.info({ ...facts, allowlist }, "an allowlist admitted a workload");
    return { allowed: true, warnings: expiryWarnings(decision, now).map(asWarning), auditAnnotations: { allowlist } };
  }
  sources.log.info(
    { ...facts, needs: decision.needs.map(({ exemption }) => exemption) },
    "no allowlist admits a workload",
  );
  const wording = { most: 100, absence: sources.absence, manifest: "MANIFEST", fileOf: () => "ALLOWLIST_FILE" };
  return violation(mode, explainDenial(workload, decision, wording));
}

function workloadOf(kind: WorkloadKind, { object, namespace }: AdmissionRequest): Workload {
  // The API server writes no null where we read, so the copy without them is rarely needed.
  const first = readWorkload(kind, object);
  const read = first.flaws ? readWorkload(kind, withoutUnset(object)) : first;
  if (!read.flaws) return { ...read.value, namespace: namespace || read.value.namespace };
  const [flaw] = read.flaws;
  throw new HallpassError("invalid", `${formatField(flaw?.path ?? []) || "object"}: ${flaw?.message}`);
}

function violation(mode: Mode, lines: string[]): AdmissionResponse {
  const message = lines.join("\n");
  if (mode === "enforce") return deny(message);
  const auditAnnotations = { violation: message };
  return mode === "warn"
    ? { allowed: true, warnings: lines.map(asWarning), auditAnnotations }
    : { allowed: true, auditAnnotations };
}

export function deny(message: string): AdmissionResponse {
  return { allowed: false, status: { code: 403, reason: "Forbidden", message } };
}

/** The API server may cut a warning at 256 characters. */
function asWarning(line: string): string {
  return printable(line.trim(), 250);
}
