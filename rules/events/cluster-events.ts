import type { DecisionsReport, StatusReport } from "../../schemas/reports.ts";
import { fileId } from "../sync/paths.ts";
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

export function decisionEvents({ cluster, id, decisions }: DecisionsReport): Outgoing[] {
  return decisions.map(({ outcome, time, ...decision }, position) => {
    const { kind, namespace, name } = decision.workload;
    const occasion = { key: [id, position], subject: `${kind}/${namespace}/${name}`, time: Date.parse(time) };
    return makeEvent(outcome, occasion, { cluster, ...decision });
  });
}
