import { jsonOrNothing } from "../../../clients/json.ts";
import {
  type Draft,
  type LiveObject,
  leaseSpec,
  microTime,
  type Resource,
  resources,
} from "../../../clients/kubernetes/resources.ts";
import { sha256 } from "../../../rules/catalog/keys.ts";
import { managedByLabel, syncMarkerPrefix } from "../../../schemas/kubernetes/markers.ts";
import { type ReplicaProgress, replicaProgress } from "../../../schemas/records/cluster-state.ts";

// Each admission replica holds a Lease, on which it tells the sync role how far it has loaded.

export const replicaLabel = `${syncMarkerPrefix}replica`;
const progressAnnotation = `${syncMarkerPrefix}progress`;

export function leasesIn(namespace: string): Resource {
  return { ...resources.leases, namespace };
}

export function leaseName(replica: string): string {
  return `hallpass-admission-${sha256(replica).slice(0, 16)}`;
}

export function draftLease(replica: string, progress: ReplicaProgress, leaseMs: number, now: number): Draft {
  return {
    metadata: {
      name: leaseName(replica),
      labels: { [replicaLabel]: "admission", [managedByLabel]: "hallpass" },
      annotations: { [progressAnnotation]: JSON.stringify(progress) },
    },
    spec: {
      holderIdentity: replica,
      leaseDurationSeconds: leaseMs / 1000,
      renewTime: microTime(now),
    },
  };
}

export function readLease(lease: LiveObject): { replica: string; progress: ReplicaProgress; leaseMs: number } {
  const { holderIdentity: replica, leaseDurationSeconds } = leaseSpec.parse(lease.spec);
  const { data } = replicaProgress.safeParse(jsonOrNothing(lease.metadata.annotations?.[progressAnnotation] ?? ""));
  return { replica, progress: data ?? { version: 1, loaded: "0", rejected: [] }, leaseMs: leaseDurationSeconds * 1000 };
}
