import { subscribe } from "../../clients/nats/subscribe.ts";
import { sha256 } from "../../rules/catalog/keys.ts";
import { type Sighting, sightingOf } from "../../rules/generation/sightings.ts";
import { abridged } from "../../rules/text/printable.ts";
import { describeWorkload } from "../../rules/workload/workload.ts";
import { warn } from "../io/output.ts";
import { type FleetOptions, observerOf, readFleetConfig } from "./connect.ts";

export interface DenialOptions extends FleetOptions {
  since?: Date;
  namespace?: string;
}

/** The workloads that `warn` and `audit` let through, from the event stream. */
export async function readSightings({
  since = new Date(0),
  namespace,
  ...options
}: DenialOptions): Promise<Sighting[]> {
  const config = await readFleetConfig(options);
  const sightings = new Map<string, Sighting>();
  const shapeless = new Set<string>();
  for await (const { data } of await subscribe({ ...observerOf(config), types: ["denied"], since, follow: false })) {
    if (data.mode === "enforce" || (namespace ?? data.workload.namespace) !== data.workload.namespace) continue;
    const sighting = sightingOf(data);
    if (sighting) sightings.set(sha256(JSON.stringify(sighting)), sighting);
    else shapeless.add(describeWorkload(data.workload));
  }
  if (shapeless.size > 0)
    warn(`left out, as revoked or too large for an event: ${abridged([...shapeless], 10).join(", ")}`);
  return [...sightings.values()];
}
