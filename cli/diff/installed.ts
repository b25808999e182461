import { eachVersionOf } from "../../rules/catalog/candidates.ts";
import { fileId } from "../../rules/catalog/paths.ts";
import { diffSets, type NamedDiff, type Placed } from "../../rules/diff/sets.ts";
import { allowlistNames, compileEntry } from "../../rules/sync/content.ts";
import { printable } from "../../rules/text/printable.ts";
import { HallpassError } from "../../schemas/errors.ts";
import type { FleetOptions } from "../fleet/connect.ts";

export interface InstalledOptions extends FleetOptions {
  cluster?: boolean;
  kubeconfig?: string;
  context?: string;
}

/**
 * A file is taken to replace the installed files that have one of its allowlists' names, so their other allowlists go.
 * The rest of what is installed is not in question.
 */
export async function diffAgainstInstalled(proposed: Placed[], options: InstalledOptions): Promise<NamedDiff[]> {
  const names = new Set(proposed.map(({ allowlist }) => allowlist.name));
  const installed = await (options.cluster ? inCluster(options) : inCatalog(names, options));
  return diffSets(installed, proposed, { isPartial: true });
}

async function inCluster(options: InstalledOptions): Promise<Placed[]> {
  const cluster = new (await import("../workloads/live-cluster.ts")).LiveCluster(options);
  try {
    return (await cluster.allowlists()).map(({ allowlist, origin }) => {
      return { allowlist, file: origin ? fileId(origin) : allowlist.name, path: origin?.path ?? allowlist.name };
    });
  } finally {
    cluster.close();
  }
}

/** During a rollout, some wave has each of a file's versions. */
async function inCatalog(names: ReadonlySet<string>, options: FleetOptions): Promise<Placed[]> {
  const { readFleetConfig, withFleet } = await import("../fleet/connect.ts");
  const entries = await withFleet(await readFleetConfig(options), (fleet) => fleet.entries());
  return entries
    .flatMap(eachVersionOf)
    .filter((version) => allowlistNames(version).some((name) => names.has(name)))
    .flatMap((version) => {
      const [{ allowlists, error }, file] = [compileEntry(version), fileId(version)];
      if (error)
        throw new HallpassError("invalid", `${printable(file, 1100)} is from a later release. Upgrade this command.`);
      return allowlists.map((allowlist) => ({ allowlist, file, path: version.path }));
    });
}
