import { isDeepStrictEqual } from "node:util";
import type { EventData } from "../../schemas/messages/events.ts";
import type { Step } from "../../schemas/records/catalog.ts";
import type { ReportedHold } from "../../schemas/records/holds.ts";
import type { DecisionsReport, StatusReport } from "../../schemas/records/reports.ts";
import type { ClusterStatus } from "../../schemas/records/state.ts";
import { isoTime, unitMs } from "../../schemas/time.ts";
import { fileId } from "../catalog/paths.ts";
import { holdsIn } from "../sync/hold-reports.ts";
import { compareText } from "../text/order.ts";
import { makeEvent, type Outgoing } from "./event.ts";

/** An event for each generation that a cluster has put in force since its earlier reports, and for each new hold. */
export function installationEvents(report: StatusReport, earlier: StatusReport[], now: number): Outgoing[] {
  const { cluster, files } = report;
  const before = new Map(earlier.flatMap((it) => it.files).map((file) => [fileId(file), file]));
  const installations = files.flatMap(({ source, path, phase, installed }) => {
    const was = before.get(fileId({ source, path }));
    const isKnown = was?.phase !== "Pending" && was?.installed?.generation === installed?.generation;
    if (!installed || phase !== "Installed" || isKnown) return [];
    const occasion = { key: [source, path, installed.generation], subject: path, time: now };
    return makeEvent("installed", occasion, { cluster, source, path, ...installed });
  });

  const known = new Set(earlier.flatMap(holdsIn).filter(isJudged).map(holdName));
  const holds = holdsIn(report).flatMap((hold) => {
    const { id, until, ...data } = hold;
    const occasion = { key: [holdName(hold)], subject: hold.path, time: now };
    const isNew = isJudged(hold) && !known.has(holdName(hold));
    return isNew ? makeEvent("held", occasion, { cluster, ...data, until: isoTime(until) }) : [];
  });
  return [...installations, ...holds];
}

/** One whose workloads are not known yet may turn out to be needless. */
const isJudged = ({ id, workloads }: ReportedHold) => id === undefined || workloads !== undefined;
const holdName = (hold: ReportedHold) => hold.id ?? `${fileId(hold)} ${hold.generation}`;

export function releaseEvent(
  { cluster, id, source, path, generation, sha256, allowlists }: ReportedHold & { cluster: string },
  { by, reason, at }: Pick<Step, "by" | "reason" | "at">,
): Outgoing {
  const data = { cluster, source, path, generation, sha256, allowlists, by, reason };
  return makeEvent("released", { key: [id], subject: path, time: at }, data);
}

/**
 * All that is in force in one shard, when that changes and once a day. Each is whole in itself, so one that is lost
 * leaves no lasting error in the archive.
 */
export function holdingsEvents(status: ClusterStatus, earlier: ClusterStatus | undefined): Outgoing[] {
  const [data, time] = [holdingsIn(status.report), timeOf(status)];
  const isToday = earlier && Math.floor(timeOf(earlier) / unitMs.d) === Math.floor(time / unitMs.d);
  if (isToday && isDeepStrictEqual(holdingsIn(earlier.report), data)) return [];
  return [makeEvent("holdings", { key: [data.shard, status.report.generation], subject: data.cluster, time }, data)];
}

/** A report's generation is its time, unless the cluster's clock is ahead. */
function timeOf({ report, heardAt }: ClusterStatus): number {
  return Math.min(report.generation, heardAt);
}

function holdingsIn(report: StatusReport): EventData<"holdings"> {
  const { cluster, shard, shards, files, revocations } = report;
  return {
    cluster,
    shard,
    shards,
    files: [
      ...files.flatMap(({ source, path, installed, heldUntil }) =>
        installed && !heldUntil ? { source, path, ...installed } : [],
      ),
      ...holdsIn(report).map(({ source, path, generation, sha256, until }) => ({
        source,
        path,
        generation,
        sha256,
        heldUntil: isoTime(until),
      })),
    ],
    revoked: revocations.flatMap(({ target, lifted }) => (lifted ? [] : target)).sort(compareText),
  };
}

export function decisionEvents({ cluster, id, decisions }: DecisionsReport): Outgoing[] {
  return decisions.map((record, position) => {
    const { outcome, time, podUid, ...decision } = { podUid: undefined, ...record };
    const { kind, namespace, name } = decision.workload;
    const occasion = {
      key: podUid ? [podUid] : [id, position],
      subject: `${kind}/${namespace}/${name}`,
      time: Date.parse(time),
    };
    return makeEvent(outcome, occasion, { cluster, ...decision });
  });
}
