import type { Clock } from "../../../clients/control/clock.ts";
import { allowlistsOfPod } from "../../../rules/admission/running-pods.ts";
import { append } from "../../../rules/collections/lists.ts";
import { compareText } from "../../../rules/text/order.ts";
import type { RunningContainer } from "../../../schemas/messages/node-api.ts";
import type { Placement } from "../../../schemas/records/inventory.ts";
import type { InstalledCache } from "../state/installed-cache.ts";
import type { OwnersOf } from "../state/owners.ts";
import type { ObservedPod } from "./scope-index.ts";

/** A pod's status and its runtime can disagree for a moment, but not about many containers. */
const maxUnnamedInPod = 4;

/** What it takes to name a pod's workload and allowlists. */
export interface NamingPorts {
  clock: Clock;
  installed: Pick<InstalledCache, "current">;
  ownersOf: OwnersOf;
}

/** Puts names to a node's ids. `pods` are those in its scope, and an id that is not among them gets none. */
export async function placementsOf(
  containers: RunningContainer[],
  pods: Map<string, ObservedPod>,
  { clock, installed, ownersOf }: NamingPorts,
): Promise<Placement[]> {
  const byPod = new Map<string, RunningContainer[]>();
  for (const container of containers) append(byPod, container.pod, container);
  const placements: Placement[] = [];
  for (const [uid, { placed, privileged }] of [...pods].sort(([a], [b]) => compareText(a, b))) {
    const running = new Map(byPod.get(uid)?.map(({ container, builds }) => [container, builds]));
    if (running.size === 0) continue;
    const index = installed.current?.allowlists;
    const allowlists = privileged && index ? allowlistsOfPod(privileged, index, clock.now()) : [];
    const pod = { namespace: placed.namespace, pod: placed.name, owners: await ownersOf(placed), allowlists };
    for (const { id, name, image, imageDigest } of placed.containers) {
      const builds = running.get(id);
      if (builds && running.delete(id)) placements.push({ ...pod, container: name, image, imageDigest, builds });
    }
    for (const builds of [...running.values()].slice(0, maxUnnamedInPod)) placements.push({ ...pod, builds });
  }
  return placements;
}
