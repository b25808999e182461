import "../process/short-run.ts";
import pMap from "p-map";
import { systemClock } from "../../clients/control/clock.ts";
import { publishRelease } from "../../functions/rollouts/release.ts";
import { type ClusterView, clusterViews } from "../../rules/status/cluster-view.ts";
import { holdStatuses } from "../../rules/status/holds.ts";
import { pluralize, truncateList } from "../../rules/text/printable.ts";
import type { PipelineConfig } from "../../schemas/config/pipeline-config.ts";
import { HallpassError } from "../../schemas/errors.ts";
import { type FleetOptions, onlyClusters, readFleetConfig, withFleet } from "../fleet/connect.ts";
import { filesNamed } from "../fleet/paths.ts";
import type { FleetReader } from "../fleet/reader.ts";
import { describeHolds } from "../fleet/rollout-text.ts";
import { type AuthorOptions, authorOf, withSigning } from "../fleet/signing.ts";
import { type OutputFormat, print, printJson } from "../output/print.ts";
import { type ExitStatus, exitStatus } from "../process/exit-status.ts";

interface HoldOptions extends FleetOptions {
  cluster?: string[];
  output: OutputFormat;
}

type Doubt = { cluster: string; why: string };

const lookEveryMs = 100;

export async function listHolds(paths: string[], options: HoldOptions): Promise<ExitStatus> {
  const config = onlyClusters(await readFleetConfig(options), options.cluster);
  const clusters = await withFleet(config, (fleet) => readHolds(fleet, paths, config));
  const [holds, unknown] = [holdStatuses(clusters), doubtsAbout(clusters)];
  if (options.output === "json") printJson({ holds, unknown });
  else
    print(
      ...(holds.length > 0 ? describeHolds(holds) : ["No cluster has reported a hold."]),
      ...describeDoubts("These may hold more", unknown),
    );
  return unknown.length > 0 ? exitStatus.refused : exitStatus.success;
}

export async function releaseHolds(
  paths: string[],
  options: HoldOptions & AuthorOptions & { all?: boolean; timeout: number },
): Promise<ExitStatus> {
  if (paths.length > 0 === Boolean(options.all))
    throw new HallpassError(
      "usage",
      "Name the files whose holds are to end, or give --all. To see them: hallpass holds list",
    );
  const [author, config] = [authorOf(options), onlyClusters(await readFleetConfig(options), options.cluster)];
  return withSigning(config, "Releasing a hold", async (clients, fleet) => {
    const clusters = await readHolds(fleet, paths, config);
    const holding = clusters.filter(({ holds }) => holds.length > 0);
    await pMap(holding, (it) => publishRelease(it.name, it.holds, author, clients), { concurrency: 32 });
    const [released, unconfirmed] = [holdStatuses(holding), await confirmation(clusters, fleet, options.timeout)];

    if (options.output === "json") printJson({ released, unconfirmed });
    else {
      const lines =
        released.length > 0
          ? [...describeHolds(released, 20), `Released ${pluralize(released.length, "hold")}.`]
          : ["Nothing was released, since no cluster has reported such a hold."];
      print(...lines, ...describeDoubts("Not confirmed by", unconfirmed));
    }
    return released.length > 0 && unconfirmed.length === 0 ? exitStatus.success : exitStatus.refused;
  });
}

/** Each cluster, with just its holds on those paths. */
async function readHolds(fleet: FleetReader, paths: string[], config: PipelineConfig): Promise<ClusterView[]> {
  const clusters = clusterViews(await fleet.read());
  if (paths.length === 0) return clusters;
  const all = clusters.flatMap(({ holds }) => holds);
  const named = new Set(paths.flatMap((path) => filesNamed(path, all, config)));
  return clusters.map((cluster) => ({ ...cluster, holds: cluster.holds.filter((it) => named.has(it)) }));
}

function doubtsAbout(clusters: ClusterView[]): Doubt[] {
  return clusters.flatMap(({ name: cluster, state, doubt }) => {
    const why = state === "reporting" ? doubt : state;
    return why ? { cluster, why } : [];
  });
}

/** It does not wait for a cluster that is known to be silent, or whose agent cannot release. */
async function confirmation(asked: ClusterView[], fleet: FleetReader, timeoutMs: number): Promise<Doubt[]> {
  const ids = new Map(asked.map(({ name, holds }) => [name, new Set(holds.map(({ id }) => id))]));
  for (const deadline = performance.now() + timeoutMs; ; await systemClock.sleep(lookEveryMs)) {
    const clusters = clusterViews(await fleet.read());
    const doubts = doubtsAbout(clusters);
    const late = clusters.flatMap(({ name: cluster, holds }) => {
      const left = holds.filter(({ id }) => ids.get(cluster)?.has(id));
      if (left.length === 0 || doubts.some((it) => it.cluster === cluster)) return [];
      return {
        cluster,
        why: left.some(({ id }) => id) ? "no answer yet" : "upgrade its agent, or revoke the allowlists",
      };
    });
    if (late.every(({ why }) => why !== "no answer yet") || performance.now() >= deadline) return [...late, ...doubts];
  }
}

function describeDoubts(lead: string, doubts: Doubt[]): string[] {
  const names = truncateList(
    doubts.map(({ cluster, why }) => `${cluster} (${why})`),
    20,
  );
  return doubts.length > 0 ? [`${lead}: ${names.join(", ")}.`] : [];
}
