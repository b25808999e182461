import { fileId } from "../../rules/catalog/paths.ts";
import type { FileAtRisk } from "../../rules/preview/settings-change.ts";
import { unique } from "../../rules/text/order.ts";
import { pluralize, printable, truncateList } from "../../rules/text/printable.ts";
import type { PipelineConfig } from "../../schemas/config/pipeline-config.ts";
import type { Impact, LeavingFile } from "../../schemas/records/preview.ts";
import { formatDuration } from "../../schemas/time.ts";
import type { Loss } from "./narrowing.ts";
import { describeRefused, describeRest } from "./preview-text.ts";

// The words of a `cluster update` that takes something away.

const risks: Record<FileAtRisk["risk"], string> = {
  unapproved: "would no longer be approved",
  unlisted: "would go, unless a synchronizer asks for it",
  bound: "would have a new binding",
  replaced: "would be another wave's version",
};

export function describeLoss(cluster: string, loss: Loss): string[] {
  if ("impact" in loss) return describeImpact(cluster, loss.impact);
  const files = loss.files.map((file) => `${describeFile(file)} ${risks[file.risk]}.`);
  return [
    `It is not known what ${cluster}'s workloads depend on: ${loss.problem.replace(/\.$/, "")}.`,
    files.length > 0 ? "By its last report:" : "Its last report is not whole either.",
    ...truncateList(files, 200).map((line) => `  ${line}`),
  ];
}

function describeImpact(cluster: string, { leaving, leavingCount, refused, refusedCount, losesAll }: Impact): string[] {
  const lines: string[] = [];
  if (leavingCount > 0) lines.push(`${cluster} would uninstall ${pluralize(leavingCount, "file")}:`);
  lines.push(...leaving.map((file) => `  ${describeFile(file)}`));
  if (leavingCount > leaving.length) lines.push(`  and ${leavingCount - leaving.length} more`);
  if (losesAll) lines.push(`That is every allowlist that ${cluster} has.`);
  if (refusedCount > 0) lines.push(`${cluster} would refuse ${pluralize(refusedCount, "workload")}:`);
  lines.push(...refused.flatMap(describeRefused).map((line) => `  ${line}`));
  if (refusedCount > refused.length) lines.push(`  ${describeRest(refusedCount - refused.length)}`);
  return lines;
}

function describeFile(file: LeavingFile): string {
  const names = printable(truncateList(file.allowlists, 21).join(", "), 6000);
  return printable(fileId(file), 1100) + (names && ` (${names})`);
}

/** What happens once the change has been confirmed. */
export function describeHolds(cluster: string, loss: Loss, { sources }: PipelineConfig): string[] {
  const named = new Set(("impact" in loss ? loss.impact.leaving : loss.files).map(({ source }) => source));
  const touched = sources.filter(({ name }) => named.size === 0 || named.has(name));
  if (touched.every(({ hold }) => hold === 0))
    return [`The source's hold is 0, so ${cluster} keeps none of those files.`];
  const times = unique(touched.map(({ hold }) => formatDuration(hold / 1000)));
  return [
    `${cluster} holds those files for the source's hold (${times.join(" or ")}). To end that sooner:`,
    `  hallpass holds release --all --cluster ${cluster}`,
  ];
}
