import { devicesPrefix } from "../../schemas/kubernetes/markers.ts";
import type { ProfileName } from "../../schemas/kubernetes/profiles.ts";
import type { Container } from "../../schemas/kubernetes/workload.ts";
import { type Allowlist, type ContainerRule, type EntryList, entryLists } from "../allowlist/compiled.ts";
import { type Need, needsOf } from "../constraints/profiles.ts";
import { unique } from "../text/order.ts";
import { appArmorAnnotation } from "../workload/app-armor.ts";
import { containerField, fromContainers, type Workload } from "../workload/workload.ts";
import type { Policy } from "./allowlist-index.ts";
import { inOrder } from "./bucket-search.ts";
import { containerDifferences } from "./container.ts";
import { pinDifferences } from "./exact.ts";
import { hasImage } from "./image.ts";
import { ImageIndex } from "./image-index.ts";
import { surroundingDifferences } from "./match.ts";
import { pairUp } from "./pairing.ts";

/** A container that a sidecar allowlist covers. */
export interface Sidecar {
  container: Container;
  allowlist: Allowlist;
  /** What the container needs by itself. */
  needs: Need[];
}

/** A container that has the image of a sidecar allowlist's entry, and differs from it. */
interface Misfit extends Sidecar {
  differences: string[];
}

export interface SidecarSplit {
  sidecars: Sidecar[];
  /** Each container with every allowlist that could have covered it. */
  fits: Sidecar[];
  misfits: Misfit[];
  /** The pod without its sidecars. It keeps all that is the pod's own, and each volume that another container mounts. */
  rest: Workload;
}

interface Slot {
  allowlist: Allowlist;
  rule: ContainerRule;
}

/** One container, as if it were alone in its pod. */
interface Trial {
  container: Container;
  field: string;
  workload: Workload;
  needs: Need[];
}

/** Of each list. Any more are judged as the pod's own, since each is tried as a pod by itself. */
const maxSidecars = 64;

/** Sets apart the containers that sidecar allowlists cover. Each entry covers one container. */
export function splitSidecars(workload: Workload, { profile, allowlists }: Policy, now: number): SidecarSplit {
  const [sidecars, fits, misfits]: [Sidecar[], Sidecar[], Misfit[]] = [[], [], []];
  for (const list of allowlists.hasSidecars ? entryLists : []) {
    const containers = (workload.spec[list] ?? []).filter((it) => allowlists.hasSidecarsFor(it)).slice(0, maxSidecars);
    const trials = containers.map(
      (container): Trial => ({
        container,
        field: containerField(list, container),
        ...podWithOnly(container, list, workload, profile),
      }),
    );
    const slotsOf = (allowlist: Allowlist) => allowlist[list].map((rule): Slot => ({ allowlist, rule }));
    const candidates = trials.flatMap((it) => allowlists.sidecarCandidates(it.container, it.workload, it.needs));
    const slots = inOrderOfImages(unique(candidates), containers).flatMap(slotsOf);
    const fitting = new Map(
      trials.map((trial) => [trial, slots.filter((it) => differences(trial, it, now).length === 0)]),
    );
    const pairs = pairUp(trials, slots, (trial, slot) => fitting.get(trial)?.includes(slot) ?? false);
    for (const trial of trials) {
      const { container, needs } = trial;
      for (const { allowlist } of fitting.get(trial) ?? []) fits.push({ container, allowlist, needs });
      const slot = pairs.get(trial);
      const meant = (allowlist: Allowlist) => slotsOf(allowlist).filter(({ rule }) => hasImage(container, rule));
      if (slot) sidecars.push({ container, allowlist: slot.allowlist, needs });
      else {
        const related = allowlists.relatedSidecars(container, workload, (it) => meant(it).length > 0);
        for (const it of related.flatMap(meant)) misfits.push(misfitOf(trial, it, now));
      }
    }
  }
  const covered = sidecars.map(({ container }) => container);
  return { sidecars, fits, misfits, rest: podWithout(workload, covered) };
}

/** Those for the first container's image come first, and so on, so that one allowlist tends to serve several containers. */
function inOrderOfImages(allowlists: Allowlist[], containers: Container[]): Allowlist[] {
  if (containers.length < 2) return allowlists;
  const index = new ImageIndex();
  for (const allowlist of allowlists) index.add(allowlist);
  return unique(containers.flatMap((container) => inOrder(index.find(container))));
}

function differences({ container, field, workload, needs }: Trial, { allowlist, rule }: Slot, now: number): string[] {
  const comparison = { workload, needs, allowlist };
  const found = [
    ...(workload.spec.shareProcessNamespace ? [sharedProcesses] : []),
    ...surroundingDifferences(comparison, now),
    ...containerDifferences(container, rule, comparison).map((difference) => `${field}.${difference}`),
  ];
  return [...found, ...pinDifferences(comparison, found)];
}

function misfitOf(trial: Trial, slot: Slot, now: number): Misfit {
  const found = differences(trial, slot, now);
  if (found.length === 0) found.push(`${trial.field}: another container has its entry`);
  return { container: trial.container, allowlist: slot.allowlist, needs: trial.needs, differences: found };
}

/** A pod with only one of its containers, and what that needs by itself. */
export function podWithOnly(
  container: Container,
  list: EntryList,
  pod: Workload,
  profile: ProfileName,
): { workload: Workload; needs: Need[] } {
  const empty = { ...pod.spec, initContainers: [], containers: [], ephemeralContainers: [], volumes: [] };
  const [own, keys] = [volumesOf([container]), annotationKeysOf(container)];
  const workload = {
    ...pod,
    annotations: Object.fromEntries(Object.entries(pod.annotations).filter(([key]) => keys.includes(key))),
    spec: { ...empty, [list]: [container], volumes: pod.spec.volumes?.filter(({ name }) => own.has(name)) },
  };
  return {
    workload,
    needs: beyond(needsOf({ ...pod, annotations: {}, spec: empty }, profile), needsOf(workload, profile)),
  };
}

const sharedProcesses = "shareProcessNamespace: is not permitted, since any container could take over the sidecar";

/** What the pod needs with no container at all stays the pod's to answer for. */
function beyond(podNeeds: Need[], needs: Need[]): Need[] {
  return needs.flatMap((need) => {
    const podFields = podNeeds
      .find(({ exemption }) => exemption === need.exemption)
      ?.violations.map(({ field }) => field);
    const violations = need.violations.filter(({ field }) => !podFields?.includes(field));
    return violations.length > 0 ? { ...need, violations } : [];
  });
}

/** A pod without some containers, their annotations, and the volumes that they alone mount. */
export function podWithout(pod: Workload, containers: Container[]): Workload {
  if (containers.length === 0) return pod;
  const stays = (container: Container) => !containers.includes(container);
  const spec = {
    ...pod.spec,
    initContainers: pod.spec.initContainers?.filter(stays),
    containers: pod.spec.containers.filter(stays),
  };
  const others = fromContainers(spec, (container) => [container]);
  const [theirs, needed] = [volumesOf(containers), volumesOf(others)];
  const gone = containers.filter(({ name }) => !others.some((other) => other.name === name));
  const keys = gone.flatMap(annotationKeysOf);
  return {
    ...pod,
    annotations: Object.fromEntries(Object.entries(pod.annotations).filter(([key]) => !keys.includes(key))),
    spec: { ...spec, volumes: spec.volumes?.filter(({ name }) => needed.has(name) || !theirs.has(name)) },
  };
}

function volumesOf(containers: Container[]): Set<string> {
  const uses = containers.flatMap(({ volumeMounts = [], volumeDevices = [] }) => [...volumeMounts, ...volumeDevices]);
  return new Set(uses.map(({ name }) => name));
}

/** The pod's annotations that are about one container. */
function annotationKeysOf({ name }: Container): string[] {
  return [appArmorAnnotation + name, devicesPrefix + name];
}
