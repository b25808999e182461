import { isDeepStrictEqual } from "node:util";
import type { FileStatus, LiveSynchronizer, SynchronizerStatus } from "../../schemas/documents/synchronizer.ts";
import { KiB } from "../../schemas/limits.ts";
import { toTheSecond } from "../../schemas/time.ts";
import { withoutUnset } from "../documents/values.ts";
import { compareText } from "../text/order.ts";
import { printable, truncateList } from "../text/printable.ts";
import type { FileReport } from "./file-reports.ts";

/** etcd takes 1.5 MiB for a whole object. */
const statusBytes = 512 * KiB;

/** A synchronizer's next status, or nothing if the one that it has is still true. */
export function nextStatus(
  synchronizer: LiveSynchronizer,
  reports: FileReport[],
  now: number,
): SynchronizerStatus | undefined {
  const { metadata, status: previous } = synchronizer;
  const time = toTheSecond(now);
  const ready = previous?.conditions?.find(({ type }) => type === "Ready");
  const specChanged = ready?.observedGeneration !== metadata.generation;
  const before = new Map(previous?.managedAllowlistStatus?.map((file) => [file.filePath, file]));

  const files = reports.map((report) => fileStatus(report, before.get(report.filePath), specChanged, time));
  const failed = files.filter(({ phase }) => phase !== "Installed");
  const status = failed.length === 0 ? "True" : "False";
  const paths = failed.map(({ filePath }) => printable(filePath, 1100));
  const failure = `some allowlists failed to sync: ${truncateList(paths, 20).join(", ")}`;
  const next: SynchronizerStatus = {
    conditions: [
      {
        type: "Ready",
        status,
        reason: failed.length === 0 ? "SyncSuccessful" : "SyncError",
        message: failed.length === 0 ? "all allowlists are installed" : failure,
        observedGeneration: metadata.generation,
        lastTransitionTime: ready?.status === status ? ready.lastTransitionTime : time,
      },
    ],
    managedAllowlistStatus: asManyAsFit(files),
  };
  const isSame = isDeepStrictEqual(withoutUnset(next), withoutUnset({ ...previous, lastSyncAttempt: undefined }));
  return isSame ? undefined : { ...next, lastSyncAttempt: time };
}

function fileStatus(
  report: FileReport,
  before: FileStatus | undefined,
  specChanged: boolean,
  time: string,
): FileStatus {
  const { filePath, phase, lastError, waiting, revision = waiting ? before?.revision : undefined } = report;
  const isUpdate = revision !== undefined && (specChanged || revision !== before?.revision);
  const isNewSuccess = phase === "Installed" && (isUpdate || before?.phase !== "Installed");
  return {
    filePath,
    generation: (before?.generation ?? 0) + (isUpdate ? 1 : 0),
    phase,
    lastError,
    lastSuccessfulSync: isNewSuccess ? time : before?.lastSuccessfulSync,
    revision,
  };
}

/** Where not all fit, the failures are the ones to keep. */
function asManyAsFit(files: FileStatus[]): FileStatus[] {
  const byPath = (a: FileStatus, b: FileStatus) => compareText(a.filePath, b.filePath);
  let bytes = 0;
  return files
    .toSorted((a, b) => Number(a.phase === "Installed") - Number(b.phase === "Installed") || byPath(a, b))
    .filter((file) => {
      bytes += Buffer.byteLength(JSON.stringify(file));
      return bytes <= statusBytes;
    })
    .sort(byPath);
}
