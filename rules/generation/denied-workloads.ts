import type { ProfileName } from "../../schemas/kubernetes/profiles.ts";
import type { EventData } from "../../schemas/messages/events.ts";
import type { Shape } from "../../schemas/records/reports.ts";
import { append } from "../collections/lists.ts";
import { parseImage } from "../images/reference.ts";
import { type Family, replicaKinds } from "../owners/families.ts";
import { fromContainers, requestedAllowlist, serviceAccountOf, type Workload } from "../workload/workload.ts";
import { stemOf } from "./variation.ts";

/** A workload as a denial's event describes it. */
export interface DeniedWorkload {
  workload: Workload;
  profile: ProfileName;
  owner: Shape["owner"];
  /** Who sent it. */
  user?: string;
  /** Whether the event has every field that an exact allowlist pins. */
  exact?: boolean;
}

export function deniedWorkloadOf({ workload, shape, user }: EventData<"denied">): DeniedWorkload | undefined {
  if (!shape) return undefined;
  const { profile, owner, exact, spec, metadata: { labels = {}, annotations = {} } = {} } = shape;
  return { workload: { ...workload, labels, annotations, spec }, profile, owner, user, exact };
}

/**
 * Groups denials by the workload that they are of. An operator names each pod afresh, so those with the same containers
 * and account in one namespace go together. So does a controller that was seen with what it made.
 */
export function groupDeniedWorkloads(denials: readonly DeniedWorkload[]): DeniedWorkload[][] {
  const likenessOf = new Map(
    denials.map((it) => [identity(it.workload.namespace, it.workload), likeness(it.workload)]),
  );
  const parents = new Map<string, string>();
  const rootOf = (key: string): string => {
    const parent = parents.get(key);
    return parent === undefined ? key : rootOf(parent);
  };
  for (const { workload, owner } of denials) {
    const [own, above] = [rootOf(likeness(workload)), owner && likenessOf.get(identity(workload.namespace, owner))];
    if (above && rootOf(above) !== own) parents.set(own, rootOf(above));
  }
  const groups = new Map<string, DeniedWorkload[]>();
  for (const denied of denials) append(groups, rootOf(likeness(denied.workload)), denied);
  return [...groups.values()];
}

/** What to name a group's allowlist after. */
export function headOf(group: readonly DeniedWorkload[]): Family["head"] {
  const isReplica = ({ kind }: { kind: string }) => replicaKinds.includes(kind);
  const heads = group.map(({ workload, owner }) => ({
    namespace: workload.namespace,
    ...(owner && isReplica(workload) ? owner : workload),
  }));
  const { kind = "", name = "", namespace } = heads.find((it) => !isReplica(it)) ?? heads[0] ?? {};
  return { kind, namespace, name: isReplica({ kind }) ? stemOf(name) : name };
}

function identity(namespace: string | undefined, { kind, name }: { kind: string; name: string }): string {
  return JSON.stringify([namespace, kind, name]);
}

/** Pods that name one allowlist must all be in it. */
function likeness(workload: Workload): string {
  const requested = requestedAllowlist(workload);
  if (requested !== undefined) return JSON.stringify(requested);
  const containers = fromContainers(workload.spec, ({ name, image }) => [`${name} ${parseImage(image).canonical}`]);
  return JSON.stringify([workload.namespace, serviceAccountOf(workload), containers.sort()]);
}
