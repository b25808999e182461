import { StreamReader } from "../../clients/nats/stream-reader.ts";
import { advisoriesInCopies, type ReadState, readCopies } from "../../functions/advisories/copy.ts";
import { tryVerifyRecord } from "../../rules/catalog/verify-record.ts";
import { Advisories } from "../../rules/inventory/advisories.ts";
import { advisoryFilesOf } from "../../schemas/config/advisories-config.ts";
import { streams, subjects } from "../../schemas/nats/subjects.ts";
import { type FleetOptions, readFleetConfig, withFleet } from "../fleet/connect.ts";
import type { FleetReader } from "../fleet/reader.ts";
import { warn } from "../output/print.ts";
import { readAdvisoryFiles } from "./advisories.ts";

/** The advisories that a pipeline has when it refreshes them: its copy of OSV's export, and any files that it names too. */
export async function readFleetAdvisories(options: FleetOptions): Promise<Advisories> {
  const config = await readFleetConfig(options);
  const files = advisoryFilesOf(config.advisories);
  const inFiles = files ? await readAdvisoryFiles(files) : [];
  const copies = await withFleet(config, async (fleet) => readCopies(config, await stateOf(fleet), fleet.clock.now));
  for (const { staleness } of copies) if (staleness) warn(staleness);
  return new Advisories([...inFiles, ...advisoriesInCopies(copies)]);
}

async function stateOf(fleet: FleetReader): Promise<ReadState> {
  const [trust] = await Promise.all([fleet.keys(), fleet.clock.sync()]);
  const state = new StreamReader(fleet.connection, streams.state);
  return async (type, id) => {
    const key = type.key(id);
    return tryVerifyRecord(type, { key, bytes: (await state.last(subjects.stateStore(key)))?.data }, trust)?.value;
  };
}
