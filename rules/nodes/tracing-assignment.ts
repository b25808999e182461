import type { TracingAssignment } from "../../schemas/messages/node-api.ts";
import { containerId } from "../../schemas/records/runtime-batch.ts";
import type { Bound } from "../allowlist/compiled.ts";
import { parseImage } from "../images/reference.ts";
import type { Policy } from "../tracing/policy.ts";
import { isEverything, selectsContainer, selectsPod } from "../tracing/selection.ts";
import { keyOfContainer } from "./container-key.ts";
import { isWithin, type PlacedPod } from "./placed-pod.ts";
/** A policy as a cluster has it. */
export interface InstalledPolicy {
  policy: Policy;
  /** The limits that the configuration puts on its file's path. */
  bounds: readonly Bound[];
}

export type PodAssignment = Pick<TracingAssignment["pods"][number], "all" | "some" | "containers" | "expected">;

/** A binding keeps a path's policies to some workloads, and the host is none of them. */
export function policiesOfHost(installed: readonly InstalledPolicy[]): number[] {
  return installed.flatMap(({ policy, bounds }, position) =>
    policy.selection.host && bounds.length === 0 ? position : [],
  );
}

/** Gives each policy by its position. */
export function policiesOfPod(installed: readonly InstalledPolicy[], pod: PlacedPod): PodAssignment {
  const chosen = installed.flatMap(({ policy: { selection }, bounds }, position) =>
    isWithin(bounds, pod) && selectsPod(selection, pod.namespace, pod.labels)
      ? { position, selection, isWhole: Boolean(selection.pods && isEverything(selection.pods.container)) }
      : [],
  );
  const some = chosen.filter(({ isWhole }) => !isWhole);
  const positions = (policies: typeof chosen) => policies.map(({ position }) => position);
  const policiesFor = ({ name, image }: { name: string; image: string }) =>
    positions(some.filter(({ selection }) => selectsContainer(selection, { name, repo: parseImage(image).canonical })));
  return {
    all: positions(chosen.filter(({ isWhole }) => isWhole)),
    some: positions(some),
    containers: pod.containers
      .filter(({ id }) => containerId.safeParse(id).success)
      .map((it) => ({ id: it.id, policies: policiesFor(it) })),
    expected: (some.length > 0 ? pod.declared : []).map((it) => ({
      key: keyOfContainer(pod.uid, it.name),
      policies: policiesFor(it),
    })),
  };
}
