import { advisoriesInCopies, readCopies } from "../../functions/advisories/copy.ts";
import type { KnownAdvisories } from "../../functions/runtime/advisories.ts";
import { Advisories } from "../../rules/advisories/advisories.ts";
import { advisoryFilesOf } from "../../schemas/config/advisories-config.ts";
import type { PipelineConfig } from "../../schemas/config/pipeline-config.ts";
import { withFleet } from "../fleet/connect.ts";
import { readAdvisoryFiles } from "./advisories.ts";

/** The advisories that a pipeline has when it refreshes them: its copy of OSV's export, and any files that it names too. */
export async function readFleetAdvisories(config: PipelineConfig): Promise<Omit<KnownAdvisories, "stamp">> {
  const files = advisoryFilesOf(config.advisories);
  const inFiles = files ? await readAdvisoryFiles(files) : [];
  const copies = await withFleet(config, async (fleet) =>
    readCopies(config, await fleet.stateReader(), fleet.clock.now),
  );
  return {
    advisories: new Advisories([...inFiles, ...advisoriesInCopies(copies)]),
    gaps: copies.flatMap(({ staleness }) => staleness ?? []),
  };
}
