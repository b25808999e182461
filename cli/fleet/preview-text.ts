import { addonNamespace } from "../../rules/admission/addons.ts";
import { fileId } from "../../rules/catalog/paths.ts";
import { append } from "../../rules/collections/lists.ts";
import type { LocalFile, Placement } from "../../rules/preview/placement.ts";
import { pluralize, printable, truncateList } from "../../rules/text/printable.ts";
import { describeWorkload } from "../../rules/workload/workload.ts";
import type { RefusedWorkload } from "../../schemas/records/preview.ts";
import { shownPath } from "../files/read.ts";
import { note, warn } from "../output/print.ts";
import type { ClusterPreview } from "./preview.ts";

// The words of `check --fleet`.

/** Which file an upload overwrites may be inferred, so the reader must be able to see that it was wrong. */
export function notePlacements(files: readonly LocalFile[], placements: readonly Placement<LocalFile>[]): void {
  for (const { file, isNew, drops, ...place } of placements) {
    const [from, to] = [shownPath(file.path), printable(fileId(place), 1100)];
    if (isNew) note(`${from} is new as ${to}. It overwrites nothing, and so refuses nothing.`);
    else if (drops.length === 0) note(`${from} replaces ${to}.`);
    else warn(`${from} replaces ${to}, and so uninstalls ${printable(truncateList(drops, 20).join(", "), 6000)}.`);
  }
  const placed = placements.map(({ file }) => file);
  for (const { path } of files.filter((it) => !placed.includes(it))) {
    note(
      `${shownPath(path)} shares no name with the catalog, so it is taken to overwrite nothing, and refuses nothing. If it does overwrite a file, give --as PATH.`,
    );
  }
}

/** A fleet's clusters are much alike, so those that say the same are listed together. */
export function describePreview(clusters: readonly ClusterPreview[]): string[] {
  const [refusals, doubts] = [new Map<string, string[]>(), new Map<string, string[]>()];
  for (const { name, reason, refused, refusedCount } of clusters) {
    for (const workload of refused) append(refusals, describeRefused(workload).join("\n"), name);
    if (refusedCount > refused.length) append(refusals, describeRest(refusedCount - refused.length), name);
    if (reason !== null) append(doubts, reason, name);
  }
  const section = (title: string, lines: string[]) => (lines.length > 0 ? [title, ...lines, ""] : []);
  return [
    ...section(
      "Admitted now, refused after the change:",
      [...refusals].flatMap(([text, names]) => [text, `  In ${names.join(", ")}.`]),
    ),
    ...section(
      "Not known, and so not safe:",
      [...doubts].map(([reason, names]) => `  ${names.join(", ")}: ${reason.replace(/\.$/, "")}.`),
    ),
    ...tally(clusters),
  ];
}

export function describeRefused(workload: RefusedWorkload): string[] {
  const { mode, allowlistNow, differences, namespace } = workload;
  const addon = namespace === addonNamespace ? " An add-on may be admitted anyway." : "";
  return [
    `${describeWorkload(workload)} is admitted now by ${printable(allowlistNow, 253)}. Its namespace's mode is ${printable(mode)}.${addon}`,
    ...(differences.length > 0 ? differences : ["No allowlist would be near it."]).map(
      (it) => `  ${printable(it, 600)}`,
    ),
  ];
}

export function describeRest(count: number): string {
  return `${pluralize(count, "more workload")}, for which the answer had no room.`;
}

function tally(clusters: readonly ClusterPreview[]): string[] {
  const count = (outcome: ClusterPreview["outcome"]) => clusters.filter((it) => it.outcome === outcome).length;
  const [refusing, unknown] = [count("refuses"), count("unknown")];
  const workloads = clusters.reduce((total, { refusedCount }) => total + refusedCount, 0);
  const reach = `${clusters.length - unknown} of ${pluralize(clusters.length, "cluster")} answered, and the change reaches ${refusing + count("safe")} of those.`;
  if (refusing > 0)
    return [reach, `It refuses ${pluralize(workloads, "workload")} in ${pluralize(refusing, "cluster")}.`];
  if (unknown > 0) return [reach, `What it does in ${pluralize(unknown, "cluster")} is not known.`];
  return [reach, "It refuses nothing that is admitted now."];
}
