import type { Allowlist } from "../../../rules/allowlist/compiled.ts";
import type { Signed } from "../../../rules/catalog/envelope.ts";
import { AllowlistIndex } from "../../../rules/matching/allowlist-index.ts";
import { digestsOf, isImage } from "../../../rules/revocation/withdrawals.ts";
import { fileId } from "../../../rules/sync/paths.ts";
import type { StoredFile } from "../../../rules/sync/plan.ts";
import {
  admittedBy,
  dependentWorkloads,
  fitting,
  neededAmong,
  type RunningPod,
  replaceableAmong,
} from "../../../rules/sync/usage.ts";
import { compareText } from "../../../rules/text/order.ts";
import { namespaceOf } from "../../../rules/workload/workload.ts";
import type { Entry } from "../../../schemas/catalog.ts";
import { mostPodsListed, type Obeyed } from "../../../schemas/reports.ts";
import type { Revocation } from "../../../schemas/revocation.ts";
import { imagesIn, installedFrom } from "../state/installed.ts";
import type { Pods } from "../state/pods.ts";
import type { StoredCatalog } from "../state/stored-catalog.ts";

/** Joins the running pods with the stored allowlists. It works only when asked, since most passes need none of it. */
export class Usage {
  readonly #pods: Pods;
  #stored: StoredCatalog | undefined;
  #index: AllowlistIndex | undefined;
  /** Each is remembered after its file has gone, to know its pods by. */
  #revoked: Allowlist[] = [];
  #fitting = new WeakMap<RunningPod, string[]>();

  constructor(pods: Pods) {
    this.#pods = pods;
  }

  update(stored: StoredCatalog): void {
    const [before, now] = [this.#stored ? partsOf(this.#stored) : [], partsOf(stored)];
    if (before.length !== now.length || now.some((part, at) => part !== before[at])) {
      [this.#index, this.#fitting] = [undefined, new WeakMap()];
    }
    this.#stored = stored;
    const targets = new Set(
      [...stored.revocations.values()].flatMap(({ value }) => (value.lifted ? [] : value.target)),
    );
    this.#revoked = this.#revoked.filter(({ name }) => targets.has(name));
    this.#revoked = [...targets].flatMap((name) => this.allowlists.get(name) ?? []);
  }

  get allowlists(): AllowlistIndex {
    if (!this.#index) {
      const index = this.#stored ? installedFrom(this.#stored).allowlists : new AllowlistIndex([]);
      const gone = this.#revoked.filter(({ name }) => !index.get(name));
      this.#index = gone.length > 0 ? index.rebuilt((all) => [...all, ...gone]) : index;
    }
    return this.#index;
  }

  readonly neededAmong = (leaving: ReadonlySet<string>): Set<string> | undefined => {
    const { running } = this.#pods;
    return running && neededAmong(leaving, running, this.allowlists, Date.now());
  };

  readonly replaceableAmong = (leaving: ReadonlySet<string>, entries: Signed<Entry>[]): Set<string> | undefined => {
    const { running } = this.#pods;
    if (!running || !this.#stored) return undefined;
    // As if they were stored, since the bindings of another path may rule a pod out.
    const files = new Map(entries.map((entry) => [fileId(entry.value), asStored(entry)]));
    const successors = installedFrom({ ...this.#stored, files }).allowlists.all;
    return replaceableAmong(leaving, successors, running, this.allowlists, Date.now());
  };

  get dependents(): Map<string, number> {
    return dependentWorkloads(this.#pods.running ?? [], this.allowlists, Date.now());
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

  report(revocation: Revocation): Obeyed {
    const { target, generation, lifted } = revocation;
    const found = this.podsOn(revocation);
    const pods = (found ?? []).slice(0, mostPodsListed).map((pod) => ({
      namespace: namespaceOf(pod.workload),
      name: pod.workload.name,
      admittedBy: admittedBy(pod, this.allowlists, Date.now()).slice(0, 3),
    }));
    return { target, generation, lifted, podCount: found?.length, pods };
  }

  #fits(pod: RunningPod): string[] {
    const names = this.#fitting.get(pod) ?? fitting(pod, this.allowlists);
    this.#fitting.set(pod, names);
    return names;
  }
}

function asStored(entry: Signed<Entry>): StoredFile {
  const { source, path } = entry.value;
  return { entry, notes: { version: 1, source, path, claims: [], failedNames: [] } };
}

/** All that an index is made from. Each part is the same object for as long as it is unchanged. */
function partsOf({ settings, revocations, files }: StoredCatalog): unknown[] {
  return [
    settings,
    ...revocations.values(),
    ...[...files.values()].flatMap(({ entry, notes }) => [entry, notes.hold?.until]),
  ];
}
