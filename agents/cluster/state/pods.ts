import { Reflector } from "../../../clients/kubernetes/reflector.ts";
import type { LiveObject } from "../../../clients/kubernetes/resources.ts";
import { resourceOfKind, unfinishedPods } from "../../../clients/kubernetes/resources.ts";
import type { Rigour } from "../../../rules/admission/enforcement.ts";
import { rigourByNamespace } from "../../../rules/admission/enforcement.ts";
import { needsOf } from "../../../rules/constraints/profiles.ts";
import { overlooking } from "../../../rules/workload/injected.ts";
import { readLiveWorkload } from "../../../rules/workload/read.ts";
import type { Workload } from "../../../rules/workload/workload.ts";
import { namespaceOf } from "../../../rules/workload/workload.ts";
import { podKind } from "../../../schemas/workload.ts";
import type { AgentContext } from "../context.ts";

const patienceMs = 2000;

/** The cluster's pods. It holds in full only those that need an allowlist. */
export class Pods {
  readonly #context: AgentContext;
  readonly #rigourOf: (namespace: string) => Rigour;
  readonly #overlook: (workload: Workload) => Workload;
  readonly #reflector: Reflector<Workload | "ordinary" | "unreadable">;

  constructor(context: AgentContext) {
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

  /** A pod, if it needs an allowlist. The API server is asked about one that the copy lacks, or may have wrong. */
  readonly privileged = async (namespace: string, name: string): Promise<Workload | undefined> => {
    const known = this.#reflector.isFollowing ? this.#reflector.items.get(`${namespace}/${name}`)?.value : undefined;
    if (known && known !== "unreadable") return known === "ordinary" ? undefined : known;
    const object = await this.#context.api.get(
      resourceOfKind(podKind, namespace),
      name,
      AbortSignal.timeout(patienceMs),
    );
    return object && this.#ifPrivileged(object);
  };

  #ifPrivileged(object: LiveObject): Workload | undefined {
    const pod = readLiveWorkload(podKind, object);
    return needsOf(pod, this.#rigourOf(namespaceOf(pod)).profile).length > 0 ? this.#overlook(pod) : undefined;
  }
}
