import { EventEmitter } from "node:events";
import type { Reflector } from "../../../clients/kubernetes/reflector.ts";
import { needsItsOwn } from "../../../rules/admission/connect.ts";
import { areSame } from "../../../rules/collect.ts";
import type { RunningPod } from "../../../rules/sync/usage.ts";
import type { Workload } from "../../../rules/workload/workload.ts";
import { HallpassError } from "../../../schemas/errors.ts";
import { podKind, workloadKinds } from "../../../schemas/workload.ts";
import type { AgentContext } from "../context.ts";
import { reflectControllers } from "./controllers.ts";
import type { KnownPod } from "./pods.ts";

type Context = Pick<AgentContext, "api" | "log" | "config" | "pods" | "installed" | "signal">;
type Copy = Pick<Reflector<Pick<KnownPod, "privileged" | "inputs">>, "items" | "version" | "isFollowing">;

/** The ConfigMaps and Secrets that are taken in by a pod, or a template, which needs an allowlist of its own. */
export class ProtectedInputs extends EventEmitter<{ change: [] }> {
  readonly #context: Context;
  readonly #controllers: Pick<Reflector<unknown>, "run">[] = [];
  /** By kind, and then by `NAMESPACE/NAME`. */
  readonly #kinds = new Map<string, { copy: Copy; consumers: Map<string, RunningPod & { inputs: string[] }> }>();
  /** How many take in each input. A rollout changes these, and seldom which there are. */
  readonly #counts = new Map<string, number>();

  constructor(context: Context) {
    super();
    this.#context = context;
    for (const kind of workloadKinds.filter((it) => it !== podKind)) {
      const copy = reflectControllers(kind, context, (key) => this.#update(kind.kind, key));
      this.#controllers.push(copy);
      this.#kinds.set(kind.kind, { copy, consumers: new Map() });
    }
    this.#kinds.set(podKind.kind, { copy: context.pods.copy, consumers: new Map() });
    context.pods.on("change", (key) => this.#update(podKind.kind, key));
    let sidecars: unknown[] | undefined;
    context.installed.on("load", ({ allowlists }) => {
      // Only sidecars' allowlists decide who needs one of their own.
      const before = sidecars;
      sidecars = allowlists.all.filter(({ terms }) => terms.sidecar);
      if (!before || !areSame(before, sidecars)) for (const kind of this.#kinds.keys()) this.#update(kind);
    });
  }

  async run(): Promise<void> {
    await Promise.all(this.#controllers.map((it) => it.run(this.#context.signal)));
  }

  get isLoaded(): boolean {
    const copies = [...this.#kinds.values()].map(({ copy }) => copy);
    return this.#context.installed.current !== undefined && copies.every(({ version }) => version !== undefined);
  }

  /** In order. */
  get keys(): string[] {
    return [...this.#counts.keys()].sort();
  }

  /** Templates come first, and one pod stands for its siblings that run the same images. */
  readonly consumersOf = (input: string): Workload[] => {
    if (!this.isLoaded || [...this.#kinds.values()].some(({ copy }) => !copy.isFollowing))
      throw new HallpassError("unavailable", "the cluster's workloads are not known at the moment");
    const found = [...this.#kinds.values()].flatMap(({ consumers }) =>
      [...consumers.values()].filter(({ inputs }) => inputs.includes(input)),
    );
    const keyOf = ({ workload, family, digests }: RunningPod) =>
      JSON.stringify([workload.kind, family, digests, workload.spec.containers.map(({ image }) => image)]);
    return [...new Map(found.map((it) => [keyOf(it), it.workload])).values()];
  };

  hasWorkload(namespace: string, kind: string, name: string): boolean {
    return this.#kinds.get(kind)?.copy.items.has(`${namespace}/${name}`) ?? false;
  }

  /** Without a key, anything may have changed. */
  #update(kind: string, only?: string): void {
    const [{ config, installed }, known] = [this.#context, this.#kinds.get(kind)];
    if (!known || !installed.current) return;
    const [{ copy, consumers }, { allowlists }] = [known, installed.current];
    let hasChanged = false;
    for (const key of only === undefined ? new Set([...consumers.keys(), ...copy.items.keys()]) : [only]) {
      const before = consumers.get(key)?.inputs ?? [];
      const { privileged: it, inputs = [] } = copy.items.get(key)?.value ?? {};
      if (it && it.workload.namespace !== config.namespace && needsItsOwn(it.workload, { ...it, allowlists }))
        consumers.set(key, { ...it, inputs });
      else consumers.delete(key);
      if (this.#recount(before, consumers.get(key)?.inputs ?? [])) hasChanged = true;
    }
    if (hasChanged) this.emit("change");
  }

  /** Tells whether an input has come or gone. */
  #recount(before: string[], after: string[]): boolean {
    const counts = this.#counts;
    const isNew = after.some((input) => !counts.has(input));
    for (const input of after) counts.set(input, (counts.get(input) ?? 0) + 1);
    for (const input of before) counts.set(input, (counts.get(input) ?? 0) - 1);
    const gone = before.filter((input) => counts.get(input) === 0);
    for (const input of gone) counts.delete(input);
    return isNew || gone.length > 0;
  }
}
