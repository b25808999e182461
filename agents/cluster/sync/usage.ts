import type { Clock } from "../../../clients/control/clock.ts";
import {
  admittedBy,
  dependentWorkloads,
  matchingAllowlistNames,
  neededAmong,
  type RunningPod,
  replaceableAmong,
} from "../../../rules/admission/running-pods.ts";
import type { Allowlist } from "../../../rules/allowlist/compiled.ts";
import { beforeAnyExpiry } from "../../../rules/allowlist/expiry.ts";
import type { Signed } from "../../../rules/catalog/envelope.ts";
import { fileId } from "../../../rules/catalog/paths.ts";
import { areSame } from "../../../rules/collections/lists.ts";
import { AllowlistIndex } from "../../../rules/matching/allowlist-index.ts";
import { digestsOf, isImage } from "../../../rules/revocation/invalidations.ts";
import type { StoredFile } from "../../../rules/sync/versions.ts";
import { compareText, unique } from "../../../rules/text/order.ts";
import { fromContainers, namespaceOf, type Workload } from "../../../rules/workload/workload.ts";
import { canonicalJson } from "../../../schemas/canonical-json.ts";
import type { Owner } from "../../../schemas/kubernetes/workload.ts";
import type { Entry } from "../../../schemas/records/catalog.ts";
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
    const known = new Map([...before, ...kept].map((it) => [it.name, it]));
    this.#revoked = [...stored.revocations.values()].flatMap(({ value }) =>
      value.lifted ? [] : (known.get(value.target) ?? this.allowlists.get(value.target) ?? []),
    );
    if (!isCurrent || !areSame(before, this.#revoked))
      [this.#past, this.#fitting, this.#strays] = [undefined, new WeakMap(), new WeakMap()];
  }

  get allowlists(): AllowlistIndex {
    this.#index ??= this.#stored ? installedFrom(this.#stored).allowlists : new AllowlistIndex([]);
    return this.#index;
  }

  /** Each revoked allowlist as it first was under its revocation. A later version has admitted no pod. */
  get revoked(): readonly Allowlist[] {
    return this.#revoked;
  }

  readonly neededAmong = (leaving: ReadonlySet<string>): Set<string> | undefined => {
    const { running } = this.#pods;
    return running && neededAmong(leaving, running, this.allowlists, this.#clock.now());
  };

  readonly replaceableAmong = (leaving: ReadonlySet<string>, entries: Signed<Entry>[]): Set<string> | undefined => {
    const { running } = this.#pods;
    if (!running || !this.#stored) return undefined;
    // As if they were stored, since the bindings of another path may rule a pod out.
    const files = new Map(entries.map((entry) => [fileId(entry.value), asStored(entry)]));
    const successors = installedFrom({ ...this.#stored, files }).allowlists.all;
    return replaceableAmong(leaving, successors, running, this.allowlists, this.#clock.now());
  };

  get dependents(): Map<string, number> {
    return dependentWorkloads(this.#pods.running ?? [], this.allowlists, this.#clock.now());
  }

  /** The pods that run on what is revoked, in order. Nothing, while the pods are not known. */
  podsOn(revocation: Revocation): RunningPod[] | undefined {
    if (revocation.lifted) return [];
    const digests = isImage(revocation) && new Set(digestsOf(revocation, imagesIn(this.#stored?.files ?? new Map())));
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
    const names = this.#revoked.find(({ name }) => name === revocation.target)?.keys.containerNames;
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

function asStored(entry: Signed<Entry>): StoredFile {
  const { source, path } = entry.value;
  return { entry, notes: { version: 1, source, path, claims: [], failedNames: [] } };
}

/** All that an index is made from. Each part is the same object for as long as it is unchanged. */
function partsOf({ settings, revocations, learned, files }: StoredCatalog): unknown[] {
  return [
    settings,
    ...revocations.values(),
    ...[...learned.values()].flatMap(({ tags }) => tags),
    ...[...files.values()].flatMap(({ entry, notes }) => [entry, notes.hold?.until]),
  ];
}
