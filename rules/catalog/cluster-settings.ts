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
    bindings: levels.flatMap(({ bindings }) => bindings ?? []),
    holds: config.sources.map(({ name, hold }) => ({ source: name, ms: hold, ...trustOf(name) })),
    waves: waves.length > 0 ? Object.fromEntries(waves) : undefined,
  };
}
