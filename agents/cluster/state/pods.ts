import { Reflector } from "../../../clients/kubernetes/reflector.ts";
import { type LiveObject, resourceOfKind, unfinishedPods } from "../../../clients/kubernetes/resources.ts";
import { enforcementLevelByNamespace } from "../../../rules/admission/enforcement.ts";
import type { RunningPod } from "../../../rules/admission/running-pods.ts";
import { collect } from "../../../rules/collections/lists.ts";
import { needsOf } from "../../../rules/constraints/profiles.ts";
import { itemsAt } from "../../../rules/documents/values.ts";
import { factsOfPod, type PodFacts } from "../../../rules/drift/workload-summary.ts";
import { inputsOf } from "../../../rules/holders/inputs.ts";
import { containerStatusesOf, digestIn, type PlacedPod, placedPodOf } from "../../../rules/nodes/placed-pod.ts";
import type { Replica } from "../../../rules/outage/approval.ts";
import { sharedFingerprintOf } from "../../../rules/outage/fingerprint.ts";
import { unique } from "../../../rules/text/order.ts";
import { uninjector } from "../../../rules/workload/injected.ts";
import { isMirrorPod } from "../../../rules/workload/mirror-pod.ts";
import { controllerOf, readLiveWorkload } from "../../../rules/workload/read.ts";
import { fromContainers, namespaceOf, type Workload } from "../../../rules/workload/workload.ts";
import type { Enforcement } from "../../../schemas/config/agent-config.ts";
import type { AgentRole } from "../../../schemas/config/agent-roles.ts";
import { podKind } from "../../../schemas/kubernetes/workload.ts";
import type { CachePorts } from "../runtime/ports.ts";

const timeoutMs = 2000;

export interface KnownPod {
  /** For one that needs an allowlist. */
  privileged?: RunningPod;
  facts?: PodFacts;
  /** The ConfigMaps and Secrets that such a one takes in. */
  inputs?: string[];
  /** Where admission runs: a pod that says it has a controller, or the next that a controller will make. */
  replica?: Replica;
  /** The UID of a controller that makes pods itself, and wants some. */
  ownerUid?: string;
  /** A Job that has finished, or a revision that a Deployment only keeps. */
  isSpent?: boolean;
  /** Only where the gateway runs. */
  placed?: PlacedPod;
}

const ordinary: KnownPod = {};
const unreadable: KnownPod = {};

/** The cluster's pods, by `NAMESPACE/NAME`. It holds in full only those that need an allowlist. */
export class Pods extends Reflector<KnownPod> {
  readonly #ports: CachePorts;
  readonly #read: (object: LiveObject) => KnownPod;

  constructor(ports: CachePorts, roles: readonly AgentRole[]) {
    const read = podReader(ports.config.enforcement, roles);
    super(ports, { resource: resourceOfKind(podKind), fieldSelector: unfinishedPods }, (object) => {
      try {
        return read(object);
      } catch {
        return unreadable;
      }
    });
    this.#ports = ports;
    this.#read = read;
  }

  /** Those that admission would judge if they were created again. Nothing, while the copy may be wrong. */
  get running(): RunningPod[] | undefined {
    if (!this.isWatching) return undefined;
    const isJudged = ({ workload }: RunningPod) =>
      workload.namespace !== this.#ports.config.namespace && !isMirrorPod(workload);
    return collect(this.values(), ({ privileged }) => privileged).filter(isJudged);
  }

  /** A pod, if it needs an allowlist. The API server is asked about one that the copy lacks, or may have wrong. */
  readonly privileged = async (namespace: string, name: string): Promise<Workload | undefined> => {
    const known = this.isWatching ? this.get(`${namespace}/${name}`) : undefined;
    if (known && known !== unreadable) return known.privileged?.workload;
    const object = await this.live(namespace, name);
    return object && this.#read(object).privileged?.workload;
  };

  readonly live = (namespace: string, name: string): Promise<LiveObject | undefined> =>
    this.#ports.api.get(resourceOfKind(podKind, namespace), name, AbortSignal.timeout(timeoutMs));
}

function podReader(enforcement: Enforcement, roles: readonly AgentRole[]): (object: LiveObject) => KnownPod {
  const [levelOf, uninject] = [enforcementLevelByNamespace(enforcement), uninjector(enforcement.injected)];
  return (object) => {
    const pod = readLiveWorkload(podKind, object);
    const { profile } = levelOf(namespaceOf(pod));
    const placed = roles.includes("gateway") ? placedPodOf(pod, object) : undefined;
    if (needsOf(pod, profile).length === 0) return placed ? { placed } : ordinary;
    const owner = controllerOf(object);
    const family = owner?.uid ?? String(object.metadata.uid);
    const images = [
      ...fromContainers(pod.spec, ({ image }) => [image]),
      ...containerStatusesOf(object).map(({ imageID }) => imageID),
    ];
    const workload = uninject(pod);
    const isReplica =
      roles.includes("admission") &&
      owner &&
      itemsAt(object.metadata, ["ownerReferences"]).length === 1 &&
      !pod.spec.ephemeralContainers;
    return {
      placed,
      facts: factsOfPod(object),
      inputs: inputsOf(podKind, object),
      privileged: { workload, profile, family, owner, digests: unique(collect(images, digestIn)) },
      replica: isReplica ? { owner, workload, profile, fingerprint: sharedFingerprintOf(object) } : undefined,
    };
  };
}
