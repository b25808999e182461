import { rigourByNamespace } from "../../../rules/admission/enforcement.ts";
import { valueAt } from "../../../rules/documents/values.ts";
import { hasAddons, isFromAddonManager } from "../../../rules/holders/addons.ts";
import { printable } from "../../../rules/text/printable.ts";
import { Redactor } from "../../../rules/text/redaction.ts";
import { overlooking } from "../../../rules/workload/injected.ts";
import type { AdmissionRequest, AdmissionResponse } from "../../../schemas/admission-review.ts";
import { agentUser, type ClusterAgentConfig } from "../../../schemas/agent-config.ts";
import { codeOf, messageOf } from "../../../schemas/errors.ts";
import { gkeGroup } from "../../../schemas/markers.ts";
import { breakGlass } from "./break-glass.ts";
import { allow, deny, violation } from "./responses.ts";
import { reviewAmongAddons } from "./review-addons.ts";
import { reviewBinding } from "./review-binding.ts";
import { actionOf, reviewConnection } from "./review-connection.ts";
import { reviewInput } from "./review-input.ts";
import { reviewRevision } from "./review-revision.ts";
import { reviewWorkload } from "./review-workload.ts";
import type { Review, ReviewSources } from "./sources.ts";

export type Reviewer = (request: AdmissionRequest) => AdmissionResponse | Promise<AdmissionResponse>;

export const handMadeRefusal =
  "A WorkloadAllowlist is only a view of a verified file, and one made or edited by hand would grant nothing. " +
  "Upload the file to a source's bucket, and name its path in an AllowlistSynchronizer.";

/** It never throws: a review that goes wrong is treated as a violation. */
export function createReviewer(
  config: Pick<ClusterAgentConfig, "enforcement" | "namespace" | "serviceAccount">,
  sources: ReviewSources,
): Reviewer {
  const { enforcement } = config;
  const rigourOf = rigourByNamespace(enforcement);
  const overlook = overlooking(enforcement.injected);
  const redactor = new Redactor(enforcement.redact);

  return (request) => {
    const { kind, operation, namespace = "" } = request;
    if (operation === "DELETE") return allow;
    if (kind.group === gkeGroup && kind.kind === "WorkloadAllowlist") return reviewView(request, agentUser(config));
    if (namespace === config.namespace) return allow;

    const { profile, mode: usualMode } = rigourOf(namespace);
    const isFromManager = isFromAddonManager(enforcement, request);
    const mode = isFromManager ? "audit" : usualMode;
    const emergencyGroup =
      mode === "enforce"
        ? enforcement.breakGlass.groups.find((it) => request.userInfo?.groups?.includes(it))
        : undefined;
    const review = {
      request,
      sources,
      overlook,
      redactor,
      profile,
      mode,
      emergencyGroup,
      hasAddons: hasAddons(enforcement, namespace),
    };
    const failed = (error: unknown) => {
      sources.log.error({ uid: request.uid, error: messageOf(error) }, "could not review a request");
      const isOutage = operation === "CONNECT" && codeOf(error) === "unavailable";
      const lines = [`Hallpass could not review this request: ${printable(messageOf(error), 1000)}`];
      const workload = {
        kind: operation === "CONNECT" ? "Pod" : printable(kind.kind),
        namespace,
        name: request.name ?? "",
      };
      return (
        breakGlass({ workload, needs: [], action: actionOf(request), lines }, review) ??
        violation(isOutage && enforcement.connectWhenDown === "allow" ? "audit" : mode, lines)
      );
    };
    try {
      const response =
        reviewOtherThanWorkload(review) ??
        (review.hasAddons ? reviewAmongAddons(review, isFromManager) : reviewWorkload(review));
      return response instanceof Promise ? response.catch(failed) : response;
    } catch (error) {
      return failed(error);
    }
  };
}

function reviewOtherThanWorkload(review: Review): Promise<AdmissionResponse> | undefined {
  const { operation, kind, subResource } = review.request;
  if (operation === "CONNECT") return reviewConnection(review);
  if (kind.kind === "ConfigMap" || kind.kind === "Secret") return reviewInput(review);
  if (kind.kind === "Binding") return reviewBinding(review);
  const isRevision = kind.kind === "ControllerRevision" || (kind.kind === "StatefulSet" && subResource === "status");
  return isRevision ? reviewRevision(review) : undefined;
}

/** The garbage collector must be able to take its finalizer off one that is being deleted. */
function reviewView({ userInfo, oldObject }: AdmissionRequest, agent: string): AdmissionResponse {
  const isGoing = Boolean(valueAt(oldObject, ["metadata", "deletionTimestamp"]));
  return userInfo?.username === agent || isGoing ? allow : deny(handMadeRefusal);
}
