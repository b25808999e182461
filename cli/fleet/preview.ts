import { namesOf, type Placement, placementsOf } from "../../rules/preview/placement.ts";
import { clusterViews } from "../../rules/status/cluster-view.ts";
import { HallpassError } from "../../schemas/errors.ts";
import { records } from "../../schemas/nats/records.ts";
import type { RefusedWorkload } from "../../schemas/records/preview.ts";
import { proposedFiles, type Upload } from "../allowlists/proposed.ts";
import { shownPath } from "../files/read.ts";
import { askClusters } from "./ask.ts";
import { trustedSigner, whyUnanswered } from "./asker.ts";
import { KeyValueCache } from "./key-value-cache.ts";
import type { FleetReader } from "./reader.ts";

export interface ClusterPreview {
  name: string;
  /** `unaffected` has none of the files, and would get none. */
  outcome: "safe" | "unaffected" | "refuses" | "unknown";
  /** Why it is unknown. */
  reason: string | null;
  refusedCount: number;
  refused: RefusedWorkload[];
}

/** Reports only word the reason for a silence, so a very large fleet's are not waited for. */
const reportsTimeoutMs = 2000;

export async function placeUploads(uploads: Upload[], fleet: FleetReader): Promise<Placement<Upload>[]> {
  const signed = await new KeyValueCache(fleet.connection, records.entry, await fleet.keys()).catchUp();
  const sources = new Set(fleet.config.sources.map(({ name }) => name));
  const entries = signed.map(({ value }) => value).filter(({ source }) => sources.has(source));
  const placements = placementsOf(uploads, entries);
  // A file that lost its place to another, as when one is split in two, would not be judged at all.
  const catalogued = new Set(entries.flatMap(namesOf));
  const unplaced = uploads.find(
    (it) => it.names.some((name) => catalogued.has(name)) && !placements.some(({ file }) => file === it),
  );
  if (unplaced)
    throw new HallpassError(
      "usage",
      `${shownPath(unplaced.path)} and another of these files have allowlists of one file in the catalog. Say where each goes, with --as.`,
    );
  return placements;
}

/** What each cluster says that some uploads would do to it. */
export async function previewUploads(
  placements: Placement<Upload>[],
  fleet: FleetReader,
  timeoutMs: number,
): Promise<ClusterPreview[]> {
  const { config, connection } = fleet;
  const [files, signer] = [await proposedFiles(placements, config), await trustedSigner(fleet)];
  const findings = await askClusters({ files }, { connection, signer, clusters: config.clusters, timeoutMs });
  const reported = findings.size < config.clusters.length && (await fleet.read(reportsTimeoutMs));
  const views = new Map((reported && fleet.hasEveryStatus ? clusterViews(reported) : []).map((it) => [it.name, it]));

  return config.clusters.map(({ name }): ClusterPreview => {
    const finding = findings.get(name) ?? { problem: whyUnanswered(views.get(name)) };
    if ("problem" in finding)
      return { name, outcome: "unknown", reason: finding.problem, refusedCount: 0, refused: [] };
    const { isAffected, refusedCount, refused } = finding.impact;
    const outcome = refusedCount > 0 ? "refuses" : isAffected ? "safe" : "unaffected";
    return { name, outcome, reason: null, refusedCount, refused };
  });
}
