import { connectionObjection, standingOf } from "../../../rules/admission/connect.ts";
import { connectionRecordOf } from "../../../rules/admission/record.ts";
import type { Workload } from "../../../rules/workload/workload.ts";
import type { AdmissionResponse } from "../../../schemas/admission-review.ts";
import { allow, violation } from "./responses.ts";
import type { Review } from "./sources.ts";
import { circumstancesOf } from "./sources.ts";

const actions = new Map([
  ["PodExecOptions", "exec"],
  ["PodAttachOptions", "attach"],
  ["PodPortForwardOptions", "port-forward"],
]);

/** A CONNECT comes without its pod. */
export async function reviewConnection(review: Review): Promise<AdmissionResponse> {
  const { request, sources } = review;
  const pod = await sources.pod(request.namespace ?? "", request.name ?? "");
  const objection = pod && judgeConnection([pod], actions.get(request.kind.kind) ?? "a connection", review);
  return objection ? violation(review.mode, objection) : allow;
}

/** Returns the first objection to a connection, given each state that the pod has during it, and records the attempt. */
export function judgeConnection(states: Workload[], action: string, review: Review): string[] | undefined {
  const { profile, request, sources } = review;
  const circumstances = circumstancesOf(review);
  const policy = { profile, allowlists: sources.allowlists() };
  const standings = states.flatMap((pod) => standingOf(pod, policy, circumstances.now) ?? []);
  const standing = standings.find((it) => connectionObjection(it, action)) ?? standings[0];
  if (!standing) return undefined;
  const objection = connectionObjection(standing, action);
  sources.record(
    connectionRecordOf(standing, { action, permitted: !objection }, circumstances),
    request.dryRun ?? false,
  );
  return objection;
}
