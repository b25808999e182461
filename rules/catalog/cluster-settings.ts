import { gitScheme } from "../../schemas/config/bucket-providers.ts";
import { type ClusterConfig, groupsAbove, type Level, waveGroupOf } from "../../schemas/config/fleet-config.ts";
import type { PipelineConfig } from "../../schemas/config/pipeline-config.ts";
import { locationOf } from "../../schemas/config/source-config.ts";
import type { ClusterSettings, HoldTerms } from "../../schemas/records/catalog.ts";
import { unique } from "../text/order.ts";

/** What the configuration says about one cluster, ready to be signed. */
export function settingsFor(
  cluster: ClusterConfig,
  config: PipelineConfig,
  trustOf: (source: string) => Pick<HoldTerms, "trust" | "signers"> = () => ({ trust: "" }),
): Omit<ClusterSettings, "generation"> {
  const levels: Level[] = [config, ...groupsAbove(cluster, config.groups).reverse(), cluster];
  const approvedPaths = levels.flatMap(({ approvedPaths }) => (approvedPaths ? [approvedPaths] : []));
  const waves = config.sources.flatMap((it) =>
    it.waves.length > 0 ? [[it.name, waveGroupOf(cluster, it.waves, config.groups)]] : [],
  );
  return {
    cluster: cluster.name,
    sources: config.sources.map(locationOf),
    approvedPaths: approvedPaths.length > 0 ? approvedPaths : [["gke://*"]],
    alwaysInstall: unique(levels.flatMap(({ alwaysInstall }) => alwaysInstall ?? [])),
    bindings: levels
      .flatMap(({ bindings }) => bindings ?? [])
      .map((it) => ({ ...it, path: portable(it.path, config) })),
    holds: config.sources.map(({ name, hold }) => ({ source: name, ms: hold, ...trustOf(name) })),
    waves: waves.length > 0 ? Object.fromEntries(waves) : undefined,
  };
}

/** An agent of release 0.1.0 knows no `git://`. It would install the default source's files without such a binding. */
function portable(path: string, { sources }: PipelineConfig): string {
  const source = sources.find((it) => it.default);
  const start = `${gitScheme}://${source?.name}/`;
  return source?.git && path.startsWith(start) ? `gke://${path.slice(start.length)}` : path;
}
