import * as z from "zod";
import type { Container, Owner } from "../../schemas/kubernetes/workload.ts";
import type {
  CountedContainer,
  CountedWorkload,
  MatchedEntry,
  WorkloadRef,
} from "../../schemas/records/workload-summary.ts";
import { allowlistsUsed, type Decision, decide } from "../admission/decide.ts";
import { type RunningPod, withoutEphemeralContainers } from "../admission/running-pods.ts";
import { type Allowlist, type ContainerRule, entryLists } from "../allowlist/compiled.ts";
import { beforeAnyExpiry, expiryNotice, hasExpired, nextEnd } from "../allowlist/expiry.ts";
import { collect } from "../collections/lists.ts";
import { needsOf } from "../constraints/profiles.ts";
import { textAt, valueAt } from "../documents/values.ts";
import { type ImageReference, parseImage, pulledTag } from "../images/reference.ts";
import type { AllowlistIndex, Policy } from "../matching/allowlist-index.ts";
import { containerMatches } from "../matching/container.ts";
import { pairContainers } from "../matching/containers.ts";
import { splitSidecars } from "../matching/sidecars.ts";
import { containerStatusesOf, digestIn } from "../nodes/placed-pod.ts";
import { compareText, unique } from "../text/order.ts";
import { printable } from "../text/printable.ts";
import { isMirrorPod } from "../workload/mirror-pod.ts";
import { controllerOf } from "../workload/read.ts";
import { fromContainers, namespaceOf, type Workload } from "../workload/workload.ts";

/** What a workload summary needs of a privileged pod, beyond what admission does. */
export interface PodFacts {
  owner: Owner | undefined;
  node: string;
  /** By container. */
  images: Map<string, { image: string; imageID: string }>;
  /** Each as `CONTAINER PATH`. */
  sharedBack: string[];
  /** Whether its spec has changed since it was created. An API server that does not count a pod's generations cannot say. */
  wasEdited: boolean;
}

type PodSummary = Omit<CountedWorkload, "workload" | "pods" | "started">;

export interface WorkloadSummaryBasis {
  allowlists: AllowlistIndex;
  /** The manifests of a verified index. */
  childrenOf(digest: string): string[];
  isAudited(namespace: string, owner: Owner | undefined): boolean;
}

const specifiedMounts = z
  .array(
    z.object({
      name: z.string(),
      volumeMounts: z.array(z.object({ mountPath: z.string(), mountPropagation: z.string().optional() })).default([]),
    }),
  )
  .catch([]);

export function factsOfPod(object: unknown): PodFacts {
  const containers = entryLists.flatMap((list) => specifiedMounts.parse(valueAt(object, ["spec", list]) ?? []));
  return {
    owner: controllerOf(object),
    node: textAt(object, ["spec", "nodeName"]) ?? "",
    wasEdited: Number(valueAt(object, ["metadata", "generation"])) > 1,
    images: new Map(containerStatusesOf(object).flatMap((it) => (it.imageID ? [[it.name, it]] : []))),
    sharedBack: containers.flatMap(({ name, volumeMounts }) =>
      volumeMounts.flatMap((it) => (it.mountPropagation === "Bidirectional" ? `${name} ${it.mountPath}` : [])),
    ),
  };
}

/** How a pod stands with its cluster's allowlists, and until when that holds if nothing is changed. */
export function summarizePod(
  pod: RunningPod,
  facts: PodFacts,
  basis: WorkloadSummaryBasis,
  now: number,
): { standing: PodSummary; until: number } {
  const workload = withoutEphemeralContainers(pod.workload);
  const policy = { profile: pod.profile, allowlists: basis.allowlists };
  const current = decide(workload, policy, now);
  const last = current.allowed ? current : decide(workload, policy, beforeAnyExpiry);
  const used = last.allowed ? allowlistsUsed(last) : [];
  const pairs = pairsOf(workload, used, policy);
  const standing: PodSummary = {
    needs: last.needs.map(({ exemption }) => exemption),
    apart: isMirrorPod(workload) ? "static" : basis.isAudited(namespaceOf(workload), facts.owner) ? "audit" : undefined,
    allowlists: used.map(({ name }) => name),
    lapse: lapseOf(current, used, now),
    containers: fromContainers(workload.spec, (it) => [countContainer(it, pairs.get(it), facts, basis)]),
  };
  return { standing, until: nextEnd(used, now) };
}

/** A file that is held for its pods, or one that only warns of its expiry, still admits. It is not current. */
function lapseOf(current: Decision, used: Allowlist[], now: number): string | undefined {
  const [ended] = collect(used, ({ name, terms }) => {
    const why = terms.invalidation?.why ?? (hasExpired(terms, now) ? expiryNotice(terms, now) : undefined);
    return why && `its allowlist ${name} ${why}`;
  });
  if (ended || current.allowed) return ended;
  return current.revoked ? "it runs a revoked image" : "no allowlist admits it";
}

interface Pairing {
  allowlist: Allowlist;
  rule: ContainerRule;
}

function pairsOf(workload: Workload, used: Allowlist[], policy: Policy): Map<Container, Pairing> {
  const pairs = new Map<Container, Pairing>();
  const split = used.some(({ terms }) => terms.sidecar) ? splitSidecars(workload, policy, beforeAnyExpiry) : undefined;
  for (const { container, allowlist, needs } of split?.sidecars ?? []) {
    const rules = entryLists.flatMap((list) => (workload.spec[list]?.includes(container) ? allowlist[list] : []));
    const rule = rules.find((it) => containerMatches(container, it, { workload, needs, allowlist }));
    if (rule) pairs.set(container, { allowlist, rule });
  }
  const [rest, allowlist] = [split?.rest ?? workload, used.find(({ terms }) => !terms.sidecar)];
  if (!allowlist) return pairs;
  const comparison = { workload: rest, needs: needsOf(rest, policy.profile), allowlist };
  for (const list of entryLists)
    for (const [container, rule] of pairContainers(list, comparison)) pairs.set(container, { allowlist, rule });
  return pairs;
}

function countContainer(
  container: Container,
  pairing: Pairing | undefined,
  facts: PodFacts,
  basis: WorkloadSummaryBasis,
): CountedContainer {
  const { name, image, securityContext, volumeMounts = [] } = container;
  const listed = pairing
    ? [...pairing.rule.image.digests, ...collect([pairing.rule.image.literal], (it) => it?.digest)]
    : [];
  const isPinned = listed.includes(parseImage(image).digest ?? "");
  const running = digestRunning(container, facts);
  const isAccountedFor = listed.some((it) => it === running || basis.childrenOf(it).includes(running ?? ""));
  return {
    name,
    image: printable(image, 600),
    pass: pairing && matchedEntryOf(pairing),
    isPinned,
    runsAs: running && !(isPinned && isAccountedFor) ? [running] : [],
    privileged: securityContext?.privileged ?? false,
    adds: securityContext?.capabilities?.add ?? [],
    drops: securityContext?.capabilities?.drop ?? [],
    mounts: volumeMounts.map(({ name: volume, mountPath, readOnly = false }) => ({
      name: volume,
      mountPath,
      readOnly,
      sharesBack: facts.sharedBack.includes(`${name} ${mountPath}`),
    })),
  };
}

/** Nothing, where the kubelet's word cannot be held against the pod's. */
export function digestRunning(container: Container, { images, wasEdited }: PodFacts): string | undefined {
  const status = images.get(container.name);
  // An id with no repository is the hash of an image's configuration.
  if (!status?.imageID.includes("@")) return undefined;
  const wanted = parseImage(container.image);
  if (wanted.digest) return digestIn(status.imageID);
  // After an edit of a pod's image, its status is of the old one until the container restarts.
  const named = status.image.startsWith("sha256:") ? undefined : parseImage(status.image);
  const isCurrent = named?.tag
    ? named.tag === pulledTag(wanted) && [named, parseImage(status.imageID)].some((it) => isRepositoryOf(wanted, it))
    : !wasEdited;
  return isCurrent ? digestIn(status.imageID) : undefined;
}

/** A runtime may complete a short name with a registry other than Docker Hub. */
function isRepositoryOf(wanted: ImageReference, reported: ImageReference): boolean {
  return reported.canonical === wanted.canonical || reported.repository.endsWith(`/${wanted.repository}`);
}

function matchedEntryOf({ allowlist, rule }: Pairing): MatchedEntry {
  const { source = "", path = "", sha256 = "" } = allowlist.terms.origin ?? {};
  const list = allowlist.containers.includes(rule) ? "containers" : "initContainers";
  return { allowlist: allowlist.name, source, path, sha256, list, position: allowlist[list].indexOf(rule) };
}

/** Puts together the pods of a workload that differ only in what their images run as. In order. */
export function countPods(
  pods: Iterable<{ workload: WorkloadRef; standing: PodSummary; hasStarted: boolean }>,
): CountedWorkload[] {
  const groups = new Map<string, CountedWorkload>();
  for (const { workload, standing, hasStarted } of pods) {
    const containers = standing.containers.map((it) => ({ ...it, runsAs: [] }));
    const key = JSON.stringify([workload, { ...standing, containers }]);
    const group: CountedWorkload = groups.get(key) ?? { workload, pods: 0, started: 0, ...standing, containers };
    group.pods++;
    group.started += Number(hasStarted);
    for (const [at, it] of group.containers.entries())
      it.runsAs = unique([...it.runsAs, ...(standing.containers[at]?.runsAs ?? [])])
        .sort()
        .slice(0, 10);
    groups.set(key, group);
  }
  return [...groups].sort(([a], [b]) => compareText(a, b)).map(([, group]) => group);
}
