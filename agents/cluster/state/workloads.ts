import { Reflector } from "../../../clients/kubernetes/reflector.ts";
import { resourceOfKind } from "../../../clients/kubernetes/resources.ts";
import { enforcementLevelByNamespace } from "../../../rules/admission/enforcement.ts";
import type { Dependent } from "../../../rules/admission/running-pods.ts";
import { collect } from "../../../rules/collections/lists.ts";
import { needsOf } from "../../../rules/constraints/profiles.ts";
import { inputsOf } from "../../../rules/holders/inputs.ts";
import { sharedFingerprintOf } from "../../../rules/outage/fingerprint.ts";
import { hasEnded, nextPodOf, podOwnerKinds, wantsPods } from "../../../rules/outage/next-pod.ts";
import type { ClusterWorkloads } from "../../../rules/sync/held-workloads.ts";
import { uninjector } from "../../../rules/workload/injected.ts";
import { lineageOf } from "../../../rules/workload/lineage.ts";
import { isMirrorPod } from "../../../rules/workload/mirror-pod.ts";
import { readLiveWorkload } from "../../../rules/workload/read.ts";
import { namespaceOf } from "../../../rules/workload/workload.ts";
import { messageOf } from "../../../schemas/errors.ts";
import { podKind, type WorkloadKind, workloadKinds } from "../../../schemas/kubernetes/workload.ts";
import type { WorkloadRef } from "../../../schemas/records/workload-summary.ts";
import type { CachePorts } from "../runtime/ports.ts";
import type { KnownPod } from "./pods.ts";

/** By kind, with the pods last. */
export type Workloads = ReadonlyMap<string, Reflector<KnownPod>>;

export function watchWorkloads(pods: Reflector<KnownPod>, ports: CachePorts): Workloads {
  const controllers = workloadKinds.filter((it) => it !== podKind);
  return new Map([...controllers.map((it) => [it.kind, watchControllers(it, ports)] as const), [podKind.kind, pods]]);
}

/** All that admission would judge if pods were made again. Nothing, while a copy may be wrong. */
export function dependentsIn(workloads: Workloads, ownNamespace: string): Dependent[] | undefined {
  const caches = [...workloads.values()];
  if (caches.some(({ isWatching }) => !isWatching)) return undefined;
  return caches.flatMap((cache) =>
    collect(cache.values(), ({ privileged, isSpent }) => {
      if (!privileged || isSpent) return undefined;
      const { workload } = privileged;
      if (workload.namespace === ownNamespace || isMirrorPod(workload)) return undefined;
      const lineage = lineageOf(workload);
      const partOf = lineage.findLast((it) => hasWorkload(workloads, it)) ?? lineage[0];
      return partOf && { ...privileged, partOf };
    }),
  );
}

export function workloadsIn(workloads: Workloads, ownNamespace: string): ClusterWorkloads | undefined {
  const dependents = dependentsIn(workloads, ownNamespace);
  return dependents && { dependents, exists: (workload) => hasWorkload(workloads, workload) };
}

function hasWorkload(workloads: Workloads, { namespace, kind, name }: WorkloadRef): boolean | undefined {
  return workloads.get(kind)?.items.has(`${namespace}/${name}`);
}

/** The controllers of one kind. As with pods, it holds in full only those that need an allowlist. */
function watchControllers(kind: WorkloadKind, ports: CachePorts): Reflector<KnownPod> {
  const { enforcement } = ports.config;
  const [levelOf, uninject] = [enforcementLevelByNamespace(enforcement), uninjector(enforcement.injected)];
  const [ordinary, resource] = [{}, resourceOfKind(kind)];
  return new Reflector<KnownPod>(ports, { resource }, (object) => {
    try {
      const workload = readLiveWorkload(kind, object);
      const { profile } = levelOf(namespaceOf(workload));
      const uid = String(object.metadata.uid);
      const ownerUid = podOwnerKinds.includes(kind.kind) && wantsPods(object) ? uid : undefined;
      if (needsOf(workload, profile).length === 0) return ownerUid ? { ownerUid } : ordinary;
      const privileged = { workload: uninject(workload), profile, family: uid, digests: [] };
      const isSpent = hasEnded(object) || (workload.owner?.kind === "Deployment" && !ownerUid);
      const known = { privileged, inputs: inputsOf(kind, object), ownerUid, isSpent };
      if (!ownerUid) return known;
      const owner = { apiVersion: resource.apiVersion, kind: kind.kind, name: workload.name, uid };
      const fingerprint = sharedFingerprintOf(nextPodOf(kind, object, workload));
      return { ...known, replica: { owner, workload: privileged.workload, profile, fingerprint } };
    } catch (error) {
      // Admission could not read its pods either, and refuses them.
      ports.log.warn(
        { kind: kind.kind, name: object.metadata.name, error: messageOf(error) },
        "cannot read a controller",
      );
      return ordinary;
    }
  });
}
