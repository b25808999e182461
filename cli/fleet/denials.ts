import { subscribe } from "../../clients/nats/subscribe.ts";
import { sha256 } from "../../rules/catalog/keys.ts";
import { type DeniedWorkload, deniedWorkloadOf } from "../../rules/generation/denied-workloads.ts";
import { requesterField } from "../../rules/holders/explain.ts";
import { printable, truncateList } from "../../rules/text/printable.ts";
import { describeWorkload } from "../../rules/workload/workload.ts";
import { messageOf } from "../../schemas/errors.ts";
import { annotation } from "../../schemas/kubernetes/markers.ts";
import { note, warn } from "../output/print.ts";
import { type FleetOptions, observerOf, readFleetConfig, withFleet } from "./connect.ts";

export interface DenialOptions extends FleetOptions {
  since?: Date;
  namespace?: string;
}

/** The workloads that `warn` and `audit` let through, from the event stream. */
export async function readDeniedWorkloads({
  since = new Date(0),
  namespace,
  ...options
}: DenialOptions): Promise<DeniedWorkload[]> {
  const config = await readFleetConfig(options);
  const denials = new Map<string, DeniedWorkload>();
  const [shapeless, matched] = [new Set<string>(), new Set<string>()];
  for await (const { data } of await subscribe({ ...observerOf(config), types: ["denied"], since, follow: false })) {
    if (data.mode === "enforce" || (namespace ?? data.workload.namespace) !== data.workload.namespace) continue;
    const denied = deniedWorkloadOf(data);
    const lacksOnlyHolder = data.differences[0]?.startsWith(requesterField);
    if (denied) denials.set(sha256(JSON.stringify(denied)), denied);
    else if (!lacksOnlyHolder) shapeless.add(describeWorkload(data.workload));
    if (denied && lacksOnlyHolder) matched.add(printable(`${data.user} to ${data.closest}`, 700));
  }
  if (matched.size > 0) {
    note(
      `Some pods lacked only a holder. For those it is enough to add, in ${annotation.requesters}: ${truncateList([...matched], 10).join(", ")}`,
    );
  }
  if (shapeless.size > 0)
    warn(`left out, as revoked or too large for an event: ${truncateList([...shapeless], 10).join(", ")}`);
  return [...denials.values()];
}

/** Once a revoked allowlist's file is gone or changed, its pods' denials look like any others. */
export async function warnOfRevocations(options: FleetOptions): Promise<void> {
  const advice = "Check that these allowlists do not admit a revoked workload again";
  try {
    const revocations = await withFleet(await readFleetConfig(options), (fleet) => fleet.revocations());
    const targets = revocations.flatMap(({ target, lifted }) => (lifted ? [] : target));
    if (targets.length > 0) warn(`revocations are in force for ${truncateList(targets, 10).join(", ")}. ${advice}`);
  } catch (error) {
    warn(`the revocations could not be read (${messageOf(error)}). ${advice}`);
  }
}
