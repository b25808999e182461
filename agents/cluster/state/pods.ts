import { Reflector } from "../../../clients/kubernetes/reflector.ts";
import { type LiveObject, resourceOfKind, unfinishedPods } from "../../../clients/kubernetes/resources.ts";
import { type Rigour, rigourByNamespace } from "../../../rules/admission/enforcement.ts";
import { isMirrorPod } from "../../../rules/admission/mirror.ts";
import { collect } from "../../../rules/collect.ts";
import { needsOf } from "../../../rules/constraints/profiles.ts";
import { valueAt } from "../../../rules/documents/values.ts";
import type { RunningPod } from "../../../rules/sync/usage.ts";
import { unique } from "../../../rules/text/order.ts";
import { overlooking } from "../../../rules/workload/injected.ts";
import { controllerOf, readLiveWorkload } from "../../../rules/workload/read.ts";
import { fromContainers, namespaceOf, type Workload } from "../../../rules/workload/workload.ts";
import { podKind } from "../../../schemas/workload.ts";
import type { AgentContext } from "../context.ts";

const patienceMs = 2000;

type Context = Pick<AgentContext, "api" | "log" | "config" | "signal">;

/** The cluster's pods. It holds in full only those that need an allowlist. */
export class Pods {
  readonly #context: Context;
  readonly #rigourOf: (namespace: string) => Rigour;
  readonly #overlook: (workload: Workload) => Workload;
  readonly #reflector: Reflector<RunningPod | "ordinary" | "unreadable">;

  constructor(context: Context) {
    const { api, log, config } = context;
    this.#context = context;
    this.#rigourOf = rigourByNamespace(config.enforcement);
    this.#overlook = overlooking(config.enforcement.injected);
    this.#reflector = new Reflector({
      api,
      log,
      resource: resourceOfKind(podKind),
      fieldSelector: unfinishedPods,
      read: (object) => {
        try {
          return this.#ifPrivileged(object) ?? "ordinary";
        } catch {
          return "unreadable";
        }
      },
      onChange: () => undefined,
    });
  }

  run(): Promise<void> {
    return this.#reflector.run(this.#context.signal);
  }

  /** Those that admission would judge if they were created again. Nothing, while the copy may be wrong. */
  get running(): RunningPod[] | undefined {
    if (!this.#reflector.isFollowing) return undefined;
    const isExempt = (pod: Workload) => pod.namespace === this.#context.config.namespace || isMirrorPod(pod);
    return collect([...this.#reflector.items.values()], ({ value }) =>
      typeof value === "string" || isExempt(value.workload) ? undefined : value,
    );
  }

  /** A pod, if it needs an allowlist. The API server is asked about one that the copy lacks, or may have wrong. */
  readonly privileged = async (namespace: string, name: string): Promise<Workload | undefined> => {
    const known = this.#reflector.isFollowing ? this.#reflector.items.get(`${namespace}/${name}`)?.value : undefined;
    if (known && known !== "unreadable") return known === "ordinary" ? undefined : known.workload;
    const object = await this.#context.api.get(
      resourceOfKind(podKind, namespace),
      name,
      AbortSignal.timeout(patienceMs),
    );
    return object && this.#ifPrivileged(object)?.workload;
  };

  #ifPrivileged(object: LiveObject): RunningPod | undefined {
    const pod = readLiveWorkload(podKind, object);
    const { profile } = this.#rigourOf(namespaceOf(pod));
    if (needsOf(pod, profile).length === 0) return undefined;
    const family = controllerOf(object)?.uid ?? String(object.metadata.uid);
    return { workload: this.#overlook(pod), profile, family, digests: digestsIn(pod, object) };
  }
}

function digestsIn({ spec }: Workload, object: LiveObject): string[] {
  const statuses = ["initContainerStatuses", "containerStatuses", "ephemeralContainerStatuses"].flatMap((list) =>
    valueAt(object, ["status", list]),
  );
  const images = [
    ...fromContainers(spec, ({ image }) => [image]),
    ...statuses.map((it) => String(valueAt(it, ["imageID"]))),
  ];
  return unique(images.flatMap((image) => /sha256:[0-9a-f]{64}$/.exec(image) ?? []));
}
