import type { FileState, StatusReport } from "../../schemas/records/reports.ts";
import { hashOf } from "../catalog/candidates.ts";
import { fileId } from "../catalog/paths.ts";
import { compareText, unique } from "../text/order.ts";
import { printable } from "../text/printable.ts";
import type { ClusterPlan } from "./cluster-plan.ts";
import { exists, type Progress, reportFile } from "./file-reports.ts";
import { reportOf } from "./holds.ts";
import type { PlannedFile } from "./plan.ts";

/** What a cluster has and wants, as it reports it. */
export type InstalledState = Pick<
  StatusReport,
  "follows" | "files" | "holds" | "revocations" | "unobserved" | "admission" | "signers" | "problem"
>;

/** `keyIds` are those that signed the cluster's other records. */
export function installedStateOf(
  { files, selectors, holds }: ClusterPlan,
  keyIds: string[],
  progress: Progress,
): Omit<InstalledState, "revocations"> {
  const planned = [...files].sort(([a], [b]) => compareText(a, b)).map(([, file]) => file);
  const held = [...holds].sort(([a], [b]) => compareText(a, b)).map(([, hold]) => hold);
  const signed = [...planned.map(({ entry }) => entry), ...held.map(({ entry }) => entry)].filter(
    (it) => it?.value.content,
  );
  const follows = new Map(
    selectors.map(({ source, path, below }) => [fileId({ source, path }), { source, path, below }]),
  );
  return {
    follows: [...follows.values()],
    files: planned.flatMap((file) => stateOf(file, progress) ?? []),
    holds: held.map(reportOf),
    signers: unique([
      ...keyIds,
      ...[...signed, ...held.map(({ settings }) => settings)].flatMap((it) => it?.keyId ?? []),
    ]),
  };
}

function stateOf(file: PlannedFile, progress: Progress): FileState | undefined {
  const { notes, entry, newest, obstacle, lapse } = file;
  const objection = file.objection ?? (progress.isRefused?.(file) ? progress.pending(file) : undefined);
  if (!exists(file) && !objection) return undefined;
  const sha256 = hashOf(newest?.candidates?.at(-1)?.content);
  const { phase, waiting, lastError } = reportFile(notes.path, file, progress);
  const error = waiting ? lastError : (obstacle ?? lapse);
  return {
    source: notes.source,
    path: notes.path,
    phase: waiting ? "Pending" : phase,
    generation: newest?.generation ?? notes.floor?.generation ?? 1,
    installed: entry?.value.content && {
      generation: entry.value.generation,
      sha256: entry.value.content.upload.sha256,
    },
    error: error && printable(error, 300),
    objection: objection && sha256 ? { sha256, why: printable(objection, 1000) } : undefined,
  };
}
