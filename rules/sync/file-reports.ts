import type { FileStatus } from "../../schemas/documents/synchronizer.ts";
import type { Entry, Selector } from "../../schemas/records/catalog.ts";
import { fileId, selects } from "../catalog/paths.ts";
import { formatProblem } from "../documents/problems.ts";
import { truncateList } from "../text/printable.ts";
import type { ClusterPlan } from "./cluster-plan.ts";
import { describeHold } from "./hold-reports.ts";
import { reportOf } from "./holds.ts";
import type { Hold } from "./in-force.ts";
import type { PlannedFile } from "./plan.ts";
import type { PathRequest } from "./requests.ts";

/** How one of a synchronizer's files stands. */
export interface FileReport extends Pick<FileStatus, "filePath" | "phase" | "lastError" | "revision"> {
  /** It should sort itself out in a moment, and is worth reporting only if it does not. */
  waiting?: boolean;
}

export interface Progress {
  /** Whether the catalog has been read to its end for a selector. */
  hasRead(selector: Selector): boolean;
  /** What has yet to happen before every admission replica obeys a planned file. */
  pending(file: PlannedFile): string | undefined;
  /** Whether the API server has refused to store it, as under a quota, and not just failed to. */
  isRefused?(file: PlannedFile): boolean;
}

export const catalogUnread =
  "the catalog has not been read yet. Check the cluster agent's log and its connection to NATS.";

export function reportFiles(requests: PathRequest[], plan: ClusterPlan, progress: Progress): FileReport[] {
  const holds = new Map(plan.wholeHolds.map((hold) => [fileId(hold.entry.value), hold]));
  const existing = [...plan.files.values()].filter((file) => exists(file) || holds.has(fileId(file.notes)));
  const reports = requests.flatMap((request) => {
    const files = request.selections.flatMap((selection) =>
      existing
        .filter(({ notes }) => selects(selection, notes))
        .map((file) =>
          withHold(reportFile(selection.lead + file.notes.path, file, progress), holds.get(fileId(file.notes))),
        ),
    );
    return [...files, ...(reportPath(request, files.length, plan, progress) ?? [])];
  });
  return [...new Map(reports.map((report) => [report.filePath, report])).values()];
}

/** Whether there is anything to say of a file. */
export function exists({ newest, entry }: PlannedFile): boolean {
  return Boolean(newest?.content ?? newest?.refusal ?? entry?.value.content);
}

/** Whether its newest version was refused or could not be installed. Expiry, revocation and holds are no faults. */
export function isFaulty({ newest, obstacle }: PlannedFile): boolean {
  return Boolean(newest?.refusal ?? obstacle);
}

/** An empty folder is a failure too, or `kubectl wait` would return before the first upload had arrived. */
function reportPath(
  { text, selections, error }: PathRequest,
  found: number,
  { files }: ClusterPlan,
  progress: Progress,
): FileReport[] | undefined {
  const failure = { filePath: text, phase: "Failed" } as const;
  const isFolder = text.endsWith("*");
  if (error) return [{ ...failure, lastError: error }];
  if ((isFolder || found === 0) && !selections.every(progress.hasRead)) {
    return [{ ...failure, lastError: catalogUnread, waiting: true }];
  }
  if (found > 0) return undefined;
  if ([...files.values()].some(({ newest }) => newest?.candidates && selections.some((it) => selects(it, newest))))
    return [{ ...failure, lastError: "it has not reached this cluster's wave yet. See hallpass rollout status." }];
  const what = isFolder ? "no .yaml, .yml or .json file was found below this path" : "the file was not found";
  return [{ ...failure, lastError: `${what} in the source ${selections[0]?.source}. Upload it, or correct the path.` }];
}

export function reportFile(filePath: string, file: PlannedFile, progress: Progress): FileReport {
  const { entry, newest, notes, obstacle, lapse } = file;
  const revision = revisionOf(newest) ?? revisionOf(entry?.value);
  const pending = progress.pending(file);
  if (pending) return { filePath, revision, phase: "Failed", lastError: pending, waiting: true };
  if (exists(file) && (newest?.generation ?? 0) < (notes.floor?.generation ?? 0)) {
    const lastError = `a newer version was not installed, and ${catalogUnread}`;
    return { filePath, phase: entry?.value.content ? "Stale" : "Failed", lastError, waiting: true };
  }

  const problems = (newest?.refusal?.problems ?? []).map((problem) => formatProblem(filePath, problem));
  const errors = [...truncateList(problems, 5), ...[obstacle, lapse].flatMap((error) => error ?? [])];
  if (errors.length === 0) return { filePath, revision, phase: "Installed" };
  return {
    filePath,
    revision,
    phase: entry?.value.content && !lapse ? "Stale" : "Failed",
    lastError: errors.join("\n"),
  };
}

/** Only a file that has gone is Stale for a hold. A narrower one must be Ready before its workloads are upgraded. */
function withHold(report: FileReport, hold: Hold | undefined): FileReport {
  if (!hold || report.waiting) return report;
  const held = `it is ${describeHold(reportOf(hold))}. Upload a good version, or run hallpass holds release.`;
  const lastError = report.lastError ? `${report.lastError}\n${held}` : held;
  return { ...report, revision: report.revision ?? revisionOf(hold.entry.value), phase: "Stale", lastError };
}

function revisionOf(entry: Entry | undefined): string | undefined {
  const upload = (entry?.refusal ?? entry?.content)?.upload;
  return upload?.sha256 ? `sha256:${upload.sha256}` : upload?.version;
}
