import { describeApprovers } from "../../rules/approvals/quorum.ts";
import { fileId } from "../../rules/catalog/paths.ts";
import { printable, truncateList } from "../../rules/text/printable.ts";
import { isCommitId } from "../../schemas/config/git.ts";
import type { PastStatus } from "../../schemas/output/status.ts";
import { toTheSecond, unitMs } from "../../schemas/time.ts";
import { table } from "../output/table.ts";

export function describePast({ at, grants, revocations, clusters }: PastStatus): string {
  const commits = grants.map(({ bucketVersion }) => (isCommitId(bucketVersion ?? "") ? bucketVersion : null));
  const hasCommits = commits.some(Boolean);
  const rows = grants.map((grant, row) => ({
    cells: [
      grant.allowlist ?? "(not archived)",
      fileId(grant),
      grant.sha256?.slice(0, 12) ?? "-",
      ...(hasCommits ? [commits[row]?.slice(0, 12) ?? "-"] : []),
      describeApprovers(grant.approvedBy) || (grant.signedBy ?? "-"),
      grant.publishedAt ? toTheSecond(grant.publishedAt) : "-",
      truncateList(grant.clusters, 10).join(", ") || "none",
    ],
  }));
  const unheard = clusters.filter(({ reportedAt }) => Date.parse(at) - Date.parse(reportedAt) > 2 * unitMs.d);
  return [
    grants.length > 0 ? `In force at ${toTheSecond(at)}:` : `No grant is on record for ${toTheSecond(at)}.`,
    ...(grants.length > 0
      ? table(
          ["ALLOWLIST", "FILE", "SHA-256", ...(hasCommits ? ["COMMIT"] : []), "SIGNER", "PUBLISHED", "CLUSTERS"],
          rows,
        )
      : []),
    ...revocations.map((it) =>
      printable(`${it.target} was revoked at ${toTheSecond(it.at)} by ${it.by}: ${it.reason}`, 2000),
    ),
    ...unheard.map(
      ({ name, reportedAt }) =>
        `${name} had not reported since ${toTheSecond(reportedAt)}, and is shown as it was then.`,
    ),
  ].join("\n");
}
