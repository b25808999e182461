import type { FileSummary } from "../../schemas/output/status.ts";
import { describeApprovers } from "../approvals/quorum.ts";

/** As people are shown it. Programs get `refused` for a file that waits for its other approvers. */
export function stateOf({ state, missingApprovals }: FileSummary): string {
  return missingApprovals?.onlyFault ? "awaiting approval" : state;
}

/** Who approved each of a file's versions. Where approvals are missing, its first problem says who has given theirs. */
export function approvalNotes({ state, approvedBy, missingApprovals, lastGoodApprovedBy }: FileSummary): string[] {
  const versions = [
    [state === "refused" ? "The refused upload" : "It", missingApprovals ? [] : approvedBy],
    ["The version in force", lastGoodApprovedBy],
  ] as const;
  return versions.flatMap(([name, by]) => (by.length > 0 ? `${name} was approved by ${describeApprovers(by)}.` : []));
}
