import { EventEmitter } from "node:events";
import { Reflector } from "../../../clients/kubernetes/reflector.ts";
import { type LiveObject, resourceOfKind, unfinishedPods } from "../../../clients/kubernetes/resources.ts";
import { type Rigour, rigourByNamespace } from "../../../rules/admission/enforcement.ts";
import { isMirrorPod } from "../../../rules/admission/mirror.ts";
import { collect } from "../../../rules/collect.ts";
import { needsOf } from "../../../rules/constraints/profiles.ts";
import type { PodFacts } from "../../../rules/drift/census.ts";
import { factsOfPod } from "../../../rules/drift/census.ts";
import { inputsOf } from "../../../rules/holders/inputs.ts";
import { containerStatusesOf, digestIn, type PlacedPod, placedPodOf } from "../../../rules/nodes/placed-pod.ts";
import type { RunningPod } from "../../../rules/sync/usage.ts";
import { unique } from "../../../rules/text/order.ts";
import { overlooking } from "../../../rules/workload/injected.ts";
import { controllerOf, readLiveWorkload } from "../../../rules/workload/read.ts";
import { fromContainers, namespaceOf, type Workload } from "../../../rules/workload/workload.ts";
import { podKind } from "../../../schemas/workload.ts";
import type { AgentContext } from "../context.ts";

const patienceMs = 2000;

type Context = Pick<AgentContext, "api" | "log" | "config" | "signal">;

export interface KnownPod {
  /** For one that needs an allowlist. */
  privileged?: RunningPod;
  facts?: PodFacts;
  /** The ConfigMaps and Secrets that such a one takes in. */
  inputs?: string[];
  /** Only where the gateway runs. */
  placed?: PlacedPod;
}

const ordinary: KnownPod = {};
const unreadable: KnownPod = {};

/** The cluster's pods, by `NAMESPACE/NAME`. It holds in full only those that need an allowlist. */
export class Pods extends EventEmitter<{ change: [key: string | undefined] }> {
  readonly #context: Context;
  readonly #placesPods: boolean;
  readonly #rigourOf: (namespace: string) => Rigour;
  readonly #overlook: (workload: Workload) => Workload;
  readonly #reflector: Reflector<KnownPod>;

  constructor(context: Context, placesPods: boolean) {
    super();
    const { api, log, config } = context;
    this.#context = context;
    this.#placesPods = placesPods;
    this.#rigourOf = rigourByNamespace(config.enforcement);
    this.#overlook = overlooking(config.enforcement.injected);
    this.#reflector = new Reflector({
      api,
      log,
      resource: resourceOfKind(podKind),
      fieldSelector: unfinishedPods,
      read: (object) => {
        try {
          return this.#read(object);
        } catch {
          return unreadable;
        }
      },
      onChange: (key) => this.emit("change", key),
    });
  }

  run(): Promise<void> {
    return this.#reflector.run(this.#context.signal);
  }

  get copy(): Pick<Reflector<KnownPod>, "items" | "version" | "isFollowing"> {
    return this.#reflector;
  }

  /** Those that admission would judge if they were created again. Nothing, while the copy may be wrong. */
  get running(): RunningPod[] | undefined {
    if (!this.#reflector.isFollowing) return undefined;
    const isJudged = ({ workload }: RunningPod) =>
      workload.namespace !== this.#context.config.namespace && !isMirrorPod(workload);
    return collect([...this.#reflector.items.values()], ({ value }) => value.privileged).filter(isJudged);
  }

  /** A pod, if it needs an allowlist. The API server is asked about one that the copy lacks, or may have wrong. */
  readonly privileged = async (namespace: string, name: string): Promise<Workload | undefined> => {
    const known = this.#reflector.isFollowing ? this.#reflector.items.get(`${namespace}/${name}`)?.value : undefined;
    if (known && known !== unreadable) return known.privileged?.workload;
    const object = await this.live(namespace, name);
    return object && this.#read(object).privileged?.workload;
  };

  readonly live = (namespace: string, name: string): Promise<LiveObject | undefined> =>
    this.#context.api.get(resourceOfKind(podKind, namespace), name, AbortSignal.timeout(patienceMs));

  #read(object: LiveObject): KnownPod {
    const pod = readLiveWorkload(podKind, object);
    const { profile } = this.#rigourOf(namespaceOf(pod));
    const placed = this.#placesPods ? placedPodOf(pod, object) : undefined;
    if (needsOf(pod, profile).length === 0) return placed ? { placed } : ordinary;
    const owner = controllerOf(object);
    const family = owner?.uid ?? String(object.metadata.uid);
    const images = [
      ...fromContainers(pod.spec, ({ image }) => [image]),
      ...containerStatusesOf(object).map(({ imageID }) => imageID),
    ];
    return {
      placed,
      facts: factsOfPod(object),
      inputs: inputsOf(podKind, object),
      privileged: { workload: this.#overlook(pod), profile, family, owner, digests: unique(collect(images, digestIn)) },
    };
  }
}
