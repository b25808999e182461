import { isDeepStrictEqual } from "node:util";
import type { EventData } from "../../schemas/messages/events.ts";
import type { DecisionsReport, StatusReport } from "../../schemas/records/reports.ts";
import type { ClusterStatus } from "../../schemas/records/state.ts";
import { isoTime, unitMs } from "../../schemas/time.ts";
import { fileId } from "../catalog/paths.ts";
import { compareText } from "../text/order.ts";
import { makeEvent, type Outgoing } from "./event.ts";

/** An event for each generation that a cluster has put in force since its earlier reports. */
export function installationEvents({ cluster, files }: StatusReport, earlier: StatusReport[], now: number): Outgoing[] {
  const before = new Map(earlier.flatMap((report) => report.files.map((file) => [fileId(file), file] as const)));
  return files.flatMap(({ source, path, phase, installed }) => {
    const was = before.get(fileId({ source, path }));
    const isKnown = was?.phase !== "Pending" && was?.installed?.generation === installed?.generation;
    if (phase !== "Installed" || !installed || isKnown) return [];
    const occasion = { key: [source, path, installed.generation], subject: path, time: now };
    return makeEvent("installed", occasion, { cluster, source, path, ...installed });
  });
}

export function holdEvents({ cluster, files }: StatusReport, earlier: StatusReport[], now: number): Outgoing[] {
  const held = new Set(earlier.flatMap((report) => report.files.filter(({ heldUntil }) => heldUntil).map(fileId)));
  return files.flatMap(({ source, path, installed, heldUntil }) => {
    if (!installed || !heldUntil || held.has(fileId({ source, path }))) return [];
    const occasion = { key: [source, path, installed.generation], subject: path, time: now };
    return makeEvent("held", occasion, { cluster, source, path, ...installed, until: isoTime(heldUntil) });
  });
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

function holdingsIn({ cluster, shard, shards, files, revocations }: StatusReport): EventData<"holdings"> {
  return {
    cluster,
    shard,
    shards,
    files: files.flatMap(({ source, path, installed, heldUntil }) =>
      installed ? { source, path, ...installed, heldUntil: heldUntil ? isoTime(heldUntil) : undefined } : [],
    ),
    revoked: revocations.flatMap(({ target, lifted }) => (lifted ? [] : target)).sort(compareText),
  };
}

export function decisionEvents({ cluster, id, decisions }: DecisionsReport): Outgoing[] {
  return decisions.map(({ outcome, time, ...decision }, position) => {
    const { kind, namespace, name } = decision.workload;
    const occasion = { key: [id, position], subject: `${kind}/${namespace}/${name}`, time: Date.parse(time) };
    return makeEvent(outcome, occasion, { cluster, ...decision });
  });
}
