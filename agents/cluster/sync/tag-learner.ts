import { EventEmitter } from "node:events";
import type { Log } from "../../../clients/logs/log.ts";
import { needsItsOwn } from "../../../rules/admission/connect.ts";
import type { AllowlistIndex } from "../../../rules/matching/allowlist-index.ts";
import { digestsOf, revokesImage } from "../../../rules/revocation/invalidations.ts";
import { tagsInForce, withTags } from "../../../rules/revocation/learned-tags.ts";
import { linksInPod, type TagLink, tagsLeadingTo } from "../../../rules/revocation/tag-links.ts";
import { isMirrorPod } from "../../../rules/workload/mirror-pod.ts";
import type { LearnedTags } from "../../../schemas/records/cluster-state.ts";
import { maxLearnedTags, type Revocation } from "../../../schemas/records/revocation.ts";
import type { Ports } from "../runtime/ports.ts";
import { imagesIn, linksIn } from "../state/installed.ts";
import type { KnownPod, Pods } from "../state/pods.ts";
import type { StoredCatalog } from "../state/stored-catalog.ts";

interface RevokedImage {
  revocation: Revocation;
  digests: ReadonlySet<string>;
  learned: LearnedTags | undefined;
}

/** Finds the tags that lead to revoked images, and holds them until they are stored, by when their pods may have gone. */
export class TagLearner extends EventEmitter<{ change: [] }> {
  readonly #pods: Pods;
  readonly #ownNamespace: string;
  readonly #allowlists: () => AllowlistIndex;
  readonly #log: Log;
  readonly #links = new WeakMap<KnownPod, TagLink[]>();
  /** By target. */
  #revoked = new Map<string, RevokedImage>();

  constructor(
    pods: Pods,
    ownNamespace: string,
    allowlists: () => AllowlistIndex,
    { log, signal }: Pick<Ports, "log" | "signal">,
  ) {
    super();
    this.#allowlists = allowlists;
    this.#pods = pods;
    this.#ownNamespace = ownNamespace;
    this.#log = log;
    // A pod may come and go between two runs of a controller.
    pods.on("change", this.#observe);
    signal.addEventListener("abort", () => pods.off("change", this.#observe));
  }

  learnedFor(target: string): LearnedTags | undefined {
    return this.#revoked.get(target)?.learned;
  }

  /** `revocations` may be newer than those that are stored. */
  update(revocations: readonly Revocation[], stored: StoredCatalog): void {
    const inForce = revocations.filter(revokesImage);
    const images = inForce.length > 0 ? imagesIn(stored) : [];
    this.#revoked = new Map(
      inForce.map((revocation) => {
        const { target } = revocation;
        const known = withTags(
          stored.learned.get(target),
          tagsInForce(this.learnedFor(target), revocation),
          revocation,
        );
        return [target, { revocation, digests: new Set(digestsOf(revocation, images)), learned: known }];
      }),
    );
    if (inForce.length > 0) this.#learn([...linksIn(stored), ...this.#linksInPods()]);
  }

  /** Looks at a pod that has changed, or without a key at all of them. */
  readonly #observe = (key?: string): void => {
    if (this.#revoked.size > 0)
      this.#learn(key === undefined ? this.#linksInPods() : this.#linksIn(this.#pods.get(key)));
  };

  #learn(links: TagLink[]): void {
    for (const image of this.#revoked.values()) {
      const { revocation, digests, learned } = image;
      const found = tagsLeadingTo(digests, links).filter((tag) => !revocation.related.includes(tag));
      image.learned = withTags(learned, found, revocation);
      if (image.learned === learned) continue;
      this.emit("change");
      const facts = { target: revocation.target, tags: image.learned?.tags };
      if (facts.tags?.length === maxLearnedTags)
        this.#log.warn(facts, "has no room for more tags of a revoked image. Revoke the allowlists that admit it");
      else this.#log.info(facts, "found tags that lead to a revoked image");
    }
  }

  #linksInPods(): TagLink[] {
    return this.#pods.values().flatMap((pod) => this.#linksIn(pod));
  }

  /** A pod that takes no holder proves nothing: anyone who can make one could stop any tag. */
  #linksIn(pod: KnownPod | undefined): TagLink[] {
    if (!pod?.privileged || !pod.facts) return [];
    const { workload, profile } = pod.privileged;
    if (workload.namespace === this.#ownNamespace || isMirrorPod(workload)) return [];
    const links =
      this.#links.get(pod) ??
      (needsItsOwn(workload, { profile, allowlists: this.#allowlists() }) ? linksInPod(workload, pod.facts) : []);
    this.#links.set(pod, links);
    return links;
  }
}
