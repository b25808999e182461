import pMap from "p-map";
import { Rerunner } from "../../../clients/rerunner.ts";
import { modeByOwner } from "../../../rules/admission/enforcement.ts";
import { isMirrorPod } from "../../../rules/admission/mirror.ts";
import { sha256 } from "../../../rules/catalog/keys.ts";
import { areSame, collect, inBatches, jsonBytes } from "../../../rules/collect.ts";
import type { CensusBasis } from "../../../rules/drift/census.ts";
import { countPods, standingOfPod } from "../../../rules/drift/census.ts";
import type { AllowlistIndex } from "../../../rules/matching/allowlist-index.ts";
import type { RunningPod } from "../../../rules/sync/usage.ts";
import { namespaceOf } from "../../../rules/workload/workload.ts";
import type { VerifiedImage } from "../../../schemas/catalog.ts";
import type { CountedWorkload } from "../../../schemas/census.ts";
import { censusRecords, censusRepeatMs, mostCensusParts } from "../../../schemas/census.ts";
import { messageOf } from "../../../schemas/errors.ts";
import type { AgentContext } from "../context.ts";
import { ownerFinder } from "../state/owners.ts";
import type { KnownPod } from "../state/pods.ts";
import type { Sender } from "./sender.ts";
import { reportRoom } from "./sender.ts";

const installingMs = 30_000;

/** Tells the pipeline which privileged workloads the cluster has, when that changes. */
export class CensusReporter {
  readonly #send: Sender;
  readonly #context: AgentContext;
  readonly #reporter: Rerunner;
  readonly #ownersOf: ReturnType<typeof ownerFinder>;
  #basis: CensusBasis | undefined;
  #enforced: readonly string[] | undefined;
  #standings = new WeakMap<RunningPod, ReturnType<typeof standingOfPod>>();
  /** What the last census was made from, and when time alone outdates it. */
  #last: { pods: KnownPod[]; hash: string; madeAt: number; until: number } | undefined;
  #settledAt = performance.now();
  #lookedAt = Number.NEGATIVE_INFINITY;

  constructor(send: Sender, context: AgentContext) {
    const onError = (error: unknown) =>
      context.log.warn(
        { error: messageOf(error) },
        "cannot report its privileged workloads. If this lasts, run hallpass cluster update",
      );
    this.#send = send;
    this.#context = context;
    this.#reporter = new Rerunner(() => this.#report(), onError, context.signal);
    this.#ownersOf = ownerFinder(context.api, "throw");
  }

  /** Call it every few seconds, with the same index for as long as the allowlists are the same. */
  update(allowlists: AllowlistIndex, images: () => VerifiedImage[], isSettled: boolean): void {
    // While files are being installed, their pods would each raise a finding.
    if (isSettled) this.#settledAt = performance.now();
    else if (performance.now() < this.#settledAt + installingMs) return;
    const enforced = this.#context.enforced.current;
    if (allowlists !== this.#basis?.allowlists || enforced !== this.#enforced) {
      this.#enforced = enforced;
      const children = new Map(images().map(({ digest, children }) => [digest, children]));
      const modeOf = modeByOwner(this.#context.config.enforcement, () => enforced ?? []);
      this.#basis = {
        allowlists,
        childrenOf: (digest) => children.get(digest) ?? [],
        isAudited: (namespace, owner) => modeOf(namespace, owner) === "audit",
      };
      this.#standings = new WeakMap();
      if (this.#last) this.#last.until = 0;
    }
    // A timer may fire a little early, and each resync must count.
    if (performance.now() < this.#lookedAt + 0.8 * this.#context.config.intervals.resync) return;
    this.#lookedAt = performance.now();
    this.#reporter.request();
  }

  /** For when NATS may have lost what it was sent. */
  resend(): void {
    this.#last = undefined;
  }

  async #report(): Promise<void> {
    const [{ config, pods: all }, basis, last, now] = [this.#context, this.#basis, this.#last, Date.now()];
    if (!basis || !all.copy.isFollowing) return;
    const pods = collect([...all.copy.items.values()], ({ value }) =>
      value.privileged && value.privileged.workload.namespace !== config.namespace ? value : undefined,
    );
    if (last && now < last.until && areSame(pods, last.pods)) return;

    const counted = await pMap(pods, (pod) => this.#count(pod, basis, now), { concurrency: 16 });
    const workloads = countPods(counted.flat());
    const hash = sha256(JSON.stringify(workloads));
    const isNews = hash !== last?.hash || now >= last.madeAt + censusRepeatMs;
    const madeAt = isNews ? Math.max(now, (last?.madeAt ?? 0) + 1) : last.madeAt;
    if (isNews) await this.#sendParts(workloads, madeAt);
    const until = counted.flat().reduce((soonest, it) => Math.min(soonest, it.until), madeAt + censusRepeatMs);
    this.#last = { pods, hash, madeAt, until: basis === this.#basis ? until : 0 };
  }

  async #count({ privileged: pod, facts }: KnownPod, basis: CensusBasis, now: number) {
    if (!pod || !facts) return [];
    const [standings, namespace] = [this.#standings, namespaceOf(pod.workload)];
    const kept = basis === this.#basis ? standings.get(pod) : undefined;
    const judged = kept && now < kept.until ? kept : standingOfPod(pod, facts, basis, now);
    if (basis === this.#basis) standings.set(pod, judged);
    const owners = await this.#ownersOf({ owner: isMirrorPod(pod.workload) ? undefined : facts.owner, namespace });
    const workload = { namespace, ...(owners.at(-1) ?? { kind: "Pod", name: pod.workload.name }) };
    return [{ ...judged, workload, hasStarted: facts.images.size > 0 }];
  }

  async #sendParts(all: CountedWorkload[], madeAt: number): Promise<void> {
    const fitting = all.filter((it) => jsonBytes(it) <= reportRoom);
    const shares = inBatches(fitting, jsonBytes, reportRoom).slice(0, mostCensusParts);
    const whole = {
      cluster: this.#context.config.cluster,
      madeAt,
      parts: shares.length || 1,
      omitted: all.length - shares.flat().length,
    };
    for (const [part, workloads] of (shares.length > 0 ? shares : [[]]).entries())
      await this.#send("census", censusRecords.report, { ...whole, part, workloads });
  }
}
