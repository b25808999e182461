import type { Clock } from "../../../clients/control/clock.ts";
import {
  admittedBy,
  dependentWorkloads,
  matchingAllowlistNames,
  type RunningPod,
} from "../../../rules/admission/running-pods.ts";
import type { Allowlist } from "../../../rules/allowlist/compiled.ts";
import { beforeAnyExpiry } from "../../../rules/allowlist/expiry.ts";
import { areSame } from "../../../rules/collections/lists.ts";
import { AllowlistIndex } from "../../../rules/matching/allowlist-index.ts";
import { digestsOf, isImage } from "../../../rules/revocation/invalidations.ts";
import { compareText, unique } from "../../../rules/text/order.ts";
import { fromContainers, namespaceOf, type Workload } from "../../../rules/workload/workload.ts";
import { canonicalJson } from "../../../schemas/canonical-json.ts";
import type { Owner } from "../../../schemas/kubernetes/workload.ts";
import { type AppliedRevocation, maxPodsListed } from "../../../schemas/records/reports.ts";
import type { Revocation } from "../../../schemas/records/revocation.ts";
import { imagesIn, installedFrom } from "../state/installed.ts";
import type { Pods } from "../state/pods.ts";
import type { StoredCatalog } from "../state/stored-catalog.ts";

/** Joins the running pods with the stored allowlists. It works only when asked, since most passes need none of it. */
export class Usage {
  readonly #pods: Pods;
  readonly #isEnforced: (namespace: string, owner: Owner | undefined) => boolean;
  readonly #clock: Pick<Clock, "now">;
  #stored: StoredCatalog | undefined;
  #index: AllowlistIndex | undefined;
  #revoked: Allowlist[] = [];
  /** The index, with each revoked allowlist as it was. It is for finding pods, and never for what would admit them. */
  #past: AllowlistIndex | undefined;
  #fitting = new WeakMap<RunningPod, string[]>();
  #strays = new WeakMap<RunningPod, boolean>();

  constructor(
    pods: Pods,
    isEnforced: (namespace: string, owner: Owner | undefined) => boolean,
    clock: Pick<Clock, "now">,
  ) {
    this.#clock = clock;
    this.#pods = pods;
    this.#isEnforced = isEnforced;
  }

  /** `kept` are the revoked allowlists that this leader or an earlier one stored. */
  update(stored: StoredCatalog, kept: readonly Allowlist[]): void {
    const [isCurrent, before] = [areSame(this.#stored ? partsOf(this.#stored) : [], partsOf(stored)), this.#revoked];
    if (!isCurrent) this.#index = undefined;
    this.#stored = stored;
    const versionsOf = (name: string) =>
      [kept, before].map((all) => all.filter((it) => it.name === name)).find(({ length }) => length > 0) ??
      this.allowlists.named(name);
    this.#revoked = [...stored.revocations.values()].flatMap(({ value }) =>
      value.lifted ? [] : versionsOf(value.target),
    );
    if (!isCurrent || !areSame(before, this.#revoked))
      [this.#past, this.#fitting, this.#strays] = [undefined, new WeakMap(), new WeakMap()];
  }

  get allowlists(): AllowlistIndex {
    this.#index ??= this.#stored ? installedFrom(this.#stored).allowlists : new AllowlistIndex([]);
    return this.#index;
  }

  /** Each revoked allowlist as it first was under its revocation, with any versions that were held. A later version has admitted no pod. */
  get revoked(): readonly Allowlist[] {
    return this.#revoked;
  }

  get dependents(): Map<string, number> {
    return dependentWorkloads(this.#pods.running ?? [], this.allowlists, this.#clock.now());
  }

  /** The pods that run on what is revoked, in order. Nothing, while the pods are not known. */
  podsOn(revocation: Revocation): RunningPod[] | undefined {
    if (revocation.lifted) return [];
    const digests = isImage(revocation) && new Set(digestsOf(revocation, this.#stored ? imagesIn(this.#stored) : []));
    const nameOf = ({ workload }: RunningPod) => `${workload.namespace}/${workload.name}`;
    return this.#pods.running
      ?.filter((pod) =>
        digests ? pod.digests.some((it) => digests.has(it)) : this.#fits(pod).includes(revocation.target),
      )
      .sort((a, b) => compareText(nameOf(a), nameOf(b)));
  }

  report(revocation: Revocation): AppliedRevocation {
    const { target, generation, lifted } = revocation;
    const found = this.podsOn(revocation);
    const pods = (found ?? []).slice(0, maxPodsListed).map((pod) => ({
      namespace: namespaceOf(pod.workload),
      name: pod.workload.name,
      admittedBy: admittedBy(pod, this.allowlists, this.#clock.now()).slice(0, 3),
    }));
    const isInDoubt = found?.length === 0 && this.#mayHaveStrays(revocation);
    return { target, generation, lifted, podCount: isInDoubt ? undefined : found?.length, pods };
  }

  /** Whether a pod that fits no allowlist may have got in on a version that went before the revocation came. */
  #mayHaveStrays(revocation: Revocation): boolean {
    if (revocation.lifted || isImage(revocation)) return false;
    const versions = this.#revoked.filter(({ name }) => name === revocation.target);
    const names = versions.length > 0 ? versions.flatMap(({ keys }) => keys.containerNames) : undefined;
    const resembles = ({ spec }: Workload) =>
      fromContainers(spec, ({ name }) => [name]).some((it) => names?.includes(it) ?? true);
    return (this.#pods.running ?? []).some(
      (pod) => this.#isEnforced(namespaceOf(pod.workload), pod.owner) && resembles(pod.workload) && this.#isStray(pod),
    );
  }

  #isStray(pod: RunningPod): boolean {
    const isStray =
      this.#strays.get(pod) ?? this.#indexes.every((it) => admittedBy(pod, it, beforeAnyExpiry).length === 0);
    this.#strays.set(pod, isStray);
    return isStray;
  }

  get #indexes(): AllowlistIndex[] {
    const isInstalled = ({ name, document }: Allowlist) =>
      canonicalJson(document) === canonicalJson(this.allowlists.get(name)?.document);
    this.#past ??= this.#revoked.every(isInstalled)
      ? this.allowlists
      : this.allowlists.rebuilt((all) => [...this.#revoked, ...all]);
    return unique([this.allowlists, this.#past]);
  }

  #fits(pod: RunningPod): string[] {
    const names = this.#fitting.get(pod) ?? this.#indexes.flatMap((it) => matchingAllowlistNames(pod, it));
    this.#fitting.set(pod, names);
    return names;
  }
}

/** All that an index is made from. Each part is the same object for as long as it is unchanged. */
function partsOf({ settings, revocations, learned, files, holds }: StoredCatalog): unknown[] {
  return [
    settings,
    ...revocations.values(),
    ...[...learned.values()].flatMap(({ tags }) => tags),
    ...[...files.values()].map(({ entry }) => entry),
    ...[...holds.values()].flatMap(({ entry, notes }) => [entry, notes]),
  ];
}
